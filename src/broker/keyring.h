/* The server's keys, which only wrap the keys of streams. Any thread, once it is set up. */
#pragma once

#include "catalog/catalog.h"

enum { RETIRED_KEKS_MAX = 64 };

struct kek {
    struct secret_key key;
    struct fingerprint fingerprint;
};

/* Zeroed memory has no key. */
struct keyring {
    bool encrypts_all;              /* a new stream that brings no key gets one */
    struct kek keks[KEY_WRAPS_MAX]; /* the current one, and then the previous ones */
    size_t kek_count;
    struct fingerprint retired[RETIRED_KEKS_MAX];
    size_t retired_count;
};

/* Add the current key first, and retire last. Both refuse what the ring has already. */
MUST_USE enum hr_status keyring_add(struct keyring *ring, const struct secret_key *server_key,
                                    struct hr_error *err);
MUST_USE enum hr_status keyring_retire(struct keyring *ring, const struct fingerprint *kek,
                                       struct hr_error *err);

/* The wraps of a new stream with these options; none if it is not to be encrypted. */
MUST_USE enum hr_status keyring_wrap_new(const struct keyring *ring, struct bytes options,
                                         struct key_wraps *out, struct hr_error *err);

/* For an encrypted stream. The error names it. */
MUST_USE enum hr_status keyring_unwrap(const struct keyring *ring, const struct stream *stream,
                                       struct secret_key *out, struct hr_error *err);

/* Fails unless the key of every encrypted stream can be opened. */
MUST_USE enum hr_status keyring_check(const struct keyring *ring, const struct catalog_state *state,
                                      struct hr_error *err);

/* Gives every encrypted stream a wrap under the current key, and takes the retired ones away. It
 * commits as it goes, and another start does what a crash left. Where catalog_run() is allowed. */
MUST_USE enum hr_status keyring_rotate(const struct keyring *ring, struct catalog *catalog,
                                       const struct logger *logger, struct hr_error *err);
