/* The arithmetic of SCRAM (RFC 5802), in which a client proves that it knows a password without
 * sending it. Any thread. */
#pragma once

#include "catalog/state.h"

/* Kafka's default, and the least that its clients accept. They repeat the work for each connection.
 * A stored verifier carries its own count. */
enum { SCRAM_ITERATIONS = 4096 };

/* Makes the keys from the verifier's salt and iterations. Blocks. False if memory ran out. */
MUST_USE bool scram_derive(struct bytes password, struct scram_verifier *verifier);

struct scram_proof {
    enum scram_hash hash;
    struct bytes transcript; /* the RFC's AuthMessage */
    struct bytes proof;

    /* After a success: shows the client that the server has the verifier. */
    uint8_t signature[SCRAM_KEY_BYTES_MAX];
};

/* With an empty verifier, as for a user that does not exist, it takes as long and says no. */
MUST_USE bool scram_check(const struct scram_verifier *verifier, struct scram_proof *proof);

/* A salt for a name that has no verifier. Like a real one, it is the same every time. */
MUST_USE bool scram_decoy_salt(uint64_t secret, struct bytes name, uint8_t out[SCRAM_SALT_BYTES]);
