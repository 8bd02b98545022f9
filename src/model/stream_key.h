/* Keys, their fingerprints, and the wraps in which a stream's key is stored. The layouts and labels
 * are Iggy's, so that fingerprints agree with its clients'. Whoever holds a key wipes it. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

enum { SECRET_KEY_BYTES = 32, FINGERPRINT_BYTES = 8 };

struct secret_key {
    uint8_t bytes[SECRET_KEY_BYTES];
};

#define SECRET_KEY_RULE "a key is 32 bytes, or their 44 characters of base64"

/* From the text form alone. */
MUST_USE bool secret_key_parse(struct bytes text, struct secret_key *out);

static inline void secret_key_wipe(struct secret_key *key)
{
    explicit_bzero(key, sizeof *key);
}

struct fingerprint {
    uint8_t bytes[FINGERPRINT_BYTES];
};

/* False only if OpenSSL fails. A KEK is the key that wraps, which is derived from a server key. */
MUST_USE bool fingerprint_of_stream_key(const struct secret_key *key, struct fingerprint *out);
MUST_USE bool fingerprint_of_kek(const struct secret_key *kek, struct fingerprint *out);

int fingerprint_compare(const struct fingerprint *a, const struct fingerprint *b);

/* 16 hex digits in lower case. */
struct fingerprint_text {
    char text[2 * FINGERPRINT_BYTES + 1];
};
struct fingerprint_text fingerprint_format(const struct fingerprint *fingerprint);
MUST_USE bool fingerprint_parse(struct bytes text, struct fingerprint *out);

enum { KEY_WRAP_VERSION = 1, KEY_WRAPS_MAX = 3 };
enum key_origin { KEY_FROM_CLIENT = 1, KEY_FROM_SERVER = 2 };

/* A stream's key under one KEK. It has only bytes, and is stored as it lies here. */
struct key_wrap {
    uint8_t version, origin;
    struct fingerprint kek;
    uint8_t nonce[12], ciphertext[SECRET_KEY_BYTES], tag[16];
    struct fingerprint key;
};

/* Ascending by KEK. A stream that is not encrypted has none. */
struct key_wraps {
    struct key_wrap items[KEY_WRAPS_MAX];
    size_t count;
};

struct bytes key_wraps_bytes(const struct key_wraps *wraps);
MUST_USE bool key_wraps_decode(struct bytes encoded, struct key_wraps *out);

/* The KEKs' fingerprints, joined by commas. */
struct key_wraps_text {
    char text[KEY_WRAPS_MAX * sizeof(struct fingerprint_text)];
};
struct key_wraps_text key_wraps_format_keks(const struct key_wraps *wraps);
