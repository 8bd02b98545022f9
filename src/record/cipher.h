/* Encryption of stored batches, with AES-256-GCM.
 *
 * A writer draws a random salt, derives a subkey from it and the stream's key, and counts its
 * nonces from 0. The salt is stored with each batch and never used by another writer, so no crash,
 * rewrite or restore can repeat a nonce. The tag covers the log's identity and the envelope too.
 *
 * Thread: one at a time for each cipher. */
#pragma once

#include "model/stream_key.h"
#include "record/envelope.h"

enum { CIPHER_SALT_BYTES = 16, CIPHER_NONCE_BYTES = 12, CIPHER_TAG_BYTES = 16 };

/* What the batches of one log are encrypted under, and bound to. */
struct cipher_key {
    struct secret_key key;
    struct u128 cluster_id;
    uint64_t log_id;
};

/* Either encrypts or decrypts, and always with one key. Zeroed memory is a new one. */
struct cipher {
    struct evp_cipher_ctx_st *context; /* has the subkey of `salt` */
    uint8_t salt[CIPHER_SALT_BYTES];
    uint64_t next_nonce;
};

/* Leaves a new one. */
void cipher_free(struct cipher *cipher);

/* Adds room for what cipher_encrypt() writes, as the last of a batch's extensions. */
void cipher_reserve(struct buffer *extensions);

/* In place, once the envelope is complete. Fills in that room, and the body's checksum. */
MUST_USE enum hr_status cipher_encrypt(struct cipher *cipher, const struct cipher_key *key,
                                       struct envelope *envelope, uint8_t *body,
                                       struct hr_error *err);

/* `out` has room for the body. HR_CANNOT_DECRYPT, without a message, for a batch that is not
 * exactly one that was encrypted for this place; `out` then holds nothing of use. */
MUST_USE enum hr_status cipher_decrypt(struct cipher *cipher, const struct cipher_key *key,
                                       const struct envelope *envelope, const uint8_t *body,
                                       uint8_t *out, struct hr_error *err);

/* HKDF-SHA256. False if OpenSSL fails. */
MUST_USE bool cipher_derive(const struct secret_key *key, struct bytes salt, const char *label,
                            struct secret_key *out);

/* The first takes the wrap's other fields, and fills in its nonce, ciphertext and tag. */
MUST_USE bool cipher_wrap(const struct secret_key *kek, const struct secret_key *key,
                          struct key_wrap *wrap);
MUST_USE bool cipher_unwrap(const struct secret_key *kek, const struct key_wrap *wrap,
                            struct secret_key *out);
