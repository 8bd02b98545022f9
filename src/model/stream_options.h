/* A stream's options: the key that a client may give it, and three that are computed from its
 * wraps.
 */
#pragma once

#include "model/stream_key.h"
#include "model/topic_options.h"

#define STREAM_OPTION_KEY "encryption_key"
#define STREAM_OPTION_KEY_SOURCE "encryption_key_source"
#define STREAM_OPTION_KEY_FINGERPRINT "encryption_key_fingerprint"
#define STREAM_OPTION_KEK_FINGERPRINT "encryption_kek_fingerprint"

enum { STREAM_OPTION_COUNT = 4 };

/* Checks the block of a request. If it holds a key, raw or as text, that goes to `*out_key`; with
 * NULL, as for an update, a key is refused. */
MUST_USE enum hr_status stream_options_read(struct bytes block, bool *out_has_key,
                                            struct secret_key *out_key, struct hr_error *err);

/* Writes the pairs of the computed options, in the order of their keys. */
void stream_options_encode_derived(const struct key_wraps *wraps, struct buffer *block);

bool stream_option_is_derived(struct bytes key);

/* None has a default, so its value is empty. */
void stream_options_describe(size_t index, struct option_description *out);
