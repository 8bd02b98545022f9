/* The tokens of SASL's PLAIN (RFC 4616) and SCRAM (RFC 5802), from the server's side. Names and
 * passwords are taken byte for byte, without SASLprep, as Kafka takes them.
 *
 * An error's message repeats nothing of the token, so the client may be told it. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { SCRAM_PROOF_BYTES_MAX = 64 };

/* The results point into the token, and neither is empty. */
MUST_USE enum hr_status sasl_read_plain(struct bytes token, struct bytes *username,
                                        struct bytes *password, struct hr_error *err);

/* The four functions below are its steps, in order. Zeroed memory is a new exchange. */
struct scram_exchange {
    struct buffer username;   /* not empty */
    struct buffer transcript; /* after the third step, the RFC's AuthMessage */
    uint8_t proof[SCRAM_PROOF_BYTES_MAX];
    size_t proof_size;

    /* Its own. */
    struct buffer binding, nonce; /* what the client's last token must repeat */
    size_t client_nonce_size;
};

MUST_USE enum hr_status scram_read_first(struct scram_exchange *exchange, struct bytes token,
                                         struct hr_error *err);

/* `nonce` is printable, without a comma. The token is valid until the next step. */
MUST_USE enum hr_status scram_write_first(struct scram_exchange *exchange, struct bytes nonce,
                                          struct bytes salt, uint32_t iterations,
                                          struct bytes *token, struct hr_error *err);

MUST_USE enum hr_status scram_read_last(struct scram_exchange *exchange, struct bytes token,
                                        struct hr_error *err);

void scram_write_last(struct bytes signature, struct buffer *token);

/* Wipes it, and leaves a new one. */
void scram_exchange_free(struct scram_exchange *exchange);
