/* Passwords and access tokens. Any thread. */
#pragma once

#include <pthread.h>

#include "catalog/state.h"

enum { PASSWORD_BYTES_MIN = 3, PASSWORD_BYTES_MAX = 100 };

/* Remembers which passwords have matched, as keyed MACs, so that a thousand clients that reconnect
 * at once cost one hash. The key lives only in this process. */
struct secrets {
    bool keeps_verifiers; /* for SCRAM */
    uint8_t key[32];
    pthread_mutex_t lock;
    uint8_t matched[1024][16];
};

MUST_USE enum hr_status secrets_init(struct secrets *secrets, bool keeps_verifiers,
                                     struct hr_error *err);
void secrets_destroy(struct secrets *secrets);

/* Argon2id, and a verifier if those are kept. This and password_matches() block, and take 19 MiB
 * while they do. */
MUST_USE enum hr_status password_hash(struct secrets *secrets, struct bytes password,
                                      struct password_hash *out, struct hr_error *err);

/* With an empty hash, as for a user that does not exist, it takes as long and says no. */
MUST_USE bool password_matches(struct secrets *secrets, const struct password_hash *hash,
                               struct bytes password);

/* The quick half of the above. */
MUST_USE bool password_is_remembered(struct secrets *secrets, const struct password_hash *hash,
                                     struct bytes password);

bool password_lacks_verifier(const struct secrets *secrets, const struct password_hash *hash);

/* Adds one if it lacks one. The password must be that of the hash. Blocks. */
MUST_USE enum hr_status password_add_verifier(const struct secrets *secrets, struct bytes password,
                                              struct password_hash *hash, struct hr_error *err);

/* 256 random bits, in characters that are safe in a URL. */
struct secret_text {
    char text[44];
};
struct secret_text secret_generate(void);

void token_hash(struct bytes token, uint8_t out[TOKEN_HASH_BYTES]);
