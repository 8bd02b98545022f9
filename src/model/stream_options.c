#include "model/stream_options.h"

static const struct {
    const char *key;
    enum value_kind kind;
    const char *meaning;
} options[STREAM_OPTION_COUNT] = {
    {STREAM_OPTION_KEY, VALUE_RAW, "32 random bytes that encrypt the stream; only at its creation"},
    {STREAM_OPTION_KEY_SOURCE, VALUE_STRING, "none, stream or server; computed"},
    {STREAM_OPTION_KEY_FINGERPRINT, VALUE_STRING, "names the stream's key; computed"},
    {STREAM_OPTION_KEK_FINGERPRINT, VALUE_STRING, "names the server keys that wrap it; computed"},
};

bool stream_option_is_derived(struct bytes key)
{
    return bytes_equal_text(key, STREAM_OPTION_KEY_SOURCE) ||
           bytes_equal_text(key, STREAM_OPTION_KEY_FINGERPRINT) ||
           bytes_equal_text(key, STREAM_OPTION_KEK_FINGERPRINT);
}

static bool read_key(struct value value, struct secret_key *out)
{
    if (value.kind != VALUE_RAW || value.bytes.size != sizeof out->bytes)
        return value.kind == VALUE_STRING && secret_key_parse(value.bytes, out);
    memcpy(out->bytes, value.bytes.data, sizeof out->bytes);
    return true;
}

enum hr_status stream_options_read(struct bytes block, bool *out_has_key,
                                   struct secret_key *out_key, struct hr_error *err)
{
    *out_has_key = false;
    struct reader r = reader_of(block);
    for (struct pair pair; pairs_next(&r, &pair); *out_has_key = true) {
        struct bytes key = pair.key.bytes;
        if (stream_option_is_derived(key) || bytes_equal_text(key, "encryption_key_wrapped") ||
            bytes_equal_text(key, "critical_keys"))
            return error_set(err, HR_READ_ONLY_OPTION, "%.*s is the server's to set",
                             BYTES_TEXT(key));
        if (!bytes_equal_text(key, STREAM_OPTION_KEY))
            return error_set(err, HR_UNKNOWN_OPTION, "a stream has no option '%.*s'",
                             BYTES_TEXT(key));
        if (out_key == NULL)
            return error_set(err, HR_OPTION_NOT_UPDATABLE,
                             "a stream's key is fixed when it is created");
        if (!read_key(pair.value, out_key))
            return error_set(err, HR_INVALID_ENCRYPTION_KEY, SECRET_KEY_RULE);
        reader_require(&r, pair.key.kind == VALUE_STRING && !*out_has_key);
    }
    if (!reader_finish(&r))
        return error_set(err, HR_MALFORMED, "the options are malformed or repeat a key");
    return HR_OK;
}

static void put_text(struct buffer *block, const char *key, const char *text)
{
    pairs_put(block, (struct pair){{VALUE_STRING, bytes_of_text(key)},
                                   {VALUE_STRING, bytes_of_text(text)}});
}

void stream_options_encode_derived(const struct key_wraps *wraps, struct buffer *block)
{
    const char *source = "none";
    if (wraps->count > 0) {
        put_text(block, STREAM_OPTION_KEK_FINGERPRINT, key_wraps_format_keks(wraps).text);
        put_text(block, STREAM_OPTION_KEY_FINGERPRINT,
                 fingerprint_format(&wraps->items[0].key).text);
        source = wraps->items[0].origin == KEY_FROM_CLIENT ? "stream" : "server";
    }
    put_text(block, STREAM_OPTION_KEY_SOURCE, source);
}

void stream_options_describe(size_t index, struct option_description *out)
{
    *out = (struct option_description){.key = options[index].key,
                                       .meaning = options[index].meaning,
                                       .default_value.kind = (uint8_t)options[index].kind};
}
