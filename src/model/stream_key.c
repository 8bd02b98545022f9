#include "model/stream_key.h"

#include <openssl/evp.h>
#include <stdio.h>

#include "base/base64.h"

_Static_assert(sizeof(struct key_wrap) == 78, "a wrap has no padding");

static const char hex_digits[] = "0123456789abcdef";

bool secret_key_parse(struct bytes text, struct secret_key *out)
{
    size_t size = 0;
    return base64_decode(text, BASE64_STANDARD, out->bytes, sizeof out->bytes, &size) &&
           size == sizeof out->bytes;
}

static bool fingerprint_of(const char *label, const struct secret_key *key, struct fingerprint *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context != NULL && EVP_DigestInit_ex(context, EVP_sha256(), NULL) == 1 &&
                EVP_DigestUpdate(context, label, strlen(label)) == 1 &&
                EVP_DigestUpdate(context, key->bytes, sizeof key->bytes) == 1 &&
                EVP_DigestFinal_ex(context, digest, NULL) == 1;
    EVP_MD_CTX_free(context);
    memcpy(out->bytes, digest, sizeof out->bytes);
    return done;
}

bool fingerprint_of_stream_key(const struct secret_key *key, struct fingerprint *out)
{
    return fingerprint_of("iggy/stream-key-fingerprint/v1", key, out);
}

bool fingerprint_of_kek(const struct secret_key *kek, struct fingerprint *out)
{
    return fingerprint_of("iggy/stream-kek-fingerprint/v1", kek, out);
}

int fingerprint_compare(const struct fingerprint *a, const struct fingerprint *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

struct fingerprint_text fingerprint_format(const struct fingerprint *fingerprint)
{
    struct fingerprint_text out = {0};
    for (size_t i = 0; i < FINGERPRINT_BYTES; i++) {
        out.text[2 * i] = hex_digits[fingerprint->bytes[i] >> 4];
        out.text[2 * i + 1] = hex_digits[fingerprint->bytes[i] & 15];
    }
    return out;
}

bool fingerprint_parse(struct bytes text, struct fingerprint *out)
{
    *out = (struct fingerprint){0};
    if (text.size != 2 * sizeof out->bytes)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(hex_digits, text.data[i], sizeof hex_digits - 1);
        if (digit == NULL)
            return false;
        out->bytes[i / 2] = (uint8_t)(out->bytes[i / 2] << 4 | (digit - hex_digits));
    }
    return true;
}

struct bytes key_wraps_bytes(const struct key_wraps *wraps)
{
    return (struct bytes){(const uint8_t *)wraps->items, wraps->count * sizeof *wraps->items};
}

bool key_wraps_decode(struct bytes encoded, struct key_wraps *out)
{
    *out = (struct key_wraps){0};
    if (encoded.size > sizeof out->items || encoded.size % sizeof *out->items != 0)
        return false;
    out->count = encoded.size / sizeof *out->items;
    if (out->count > 0)
        memcpy(out->items, encoded.data, encoded.size);
    for (const struct key_wrap *wrap = out->items; wrap < out->items + out->count; wrap++)
        if (wrap->version != KEY_WRAP_VERSION)
            return false;
    return true;
}

struct key_wraps_text key_wraps_format_keks(const struct key_wraps *wraps)
{
    struct key_wraps_text out = {0};
    for (size_t i = 0, length = 0; i < wraps->count; i++, length = strlen(out.text))
        (void)snprintf(out.text + length, sizeof out.text - length, "%s%s", i > 0 ? "," : "",
                       fingerprint_format(&wraps->items[i].kek).text);
    return out;
}
