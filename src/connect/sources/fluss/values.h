/* Fluss's values as JSON. Like json/writer.h, these put a comma first where one is due; they are
 * inline, and do less, because they run some ten million times a second. */
#pragma once

#include "base/buffer.h"

/* A row's JSON. It grows no more than a few bytes beyond its limit, whatever the row claims to
 * hold. */
struct row_json {
    struct buffer text;
    size_t size_max;
    bool has_overflowed; /* a value did not fit, and was left out */
    unsigned key_depth;  /* how many keys of maps are open */
};

static inline bool row_json_is_full(const struct row_json *out)
{
    return out->text.failed || out->has_overflowed || out->text.size > out->size_max;
}

/* Returns room for a value of up to `size` bytes, or NULL. row_json_end() says where it ended. */
static inline char *row_json_begin(struct row_json *out, size_t size)
{
    struct buffer *text = &out->text;
    if (row_json_is_full(out) ||
        (text->capacity - text->size <= size && !buffer_reserve(text, size + 1)))
        return NULL;
    char *at = (char *)text->data + text->size;
    if (text->size > 0 && at[-1] != ':' && at[-1] != '{' && at[-1] != '[')
        *at++ = ',';
    return at;
}

static inline void row_json_end(struct row_json *out, const char *end)
{
    out->text.size = (size_t)(end - (char *)out->text.data);
}

/* What is JSON already: a literal, an opening bracket, or a key with its colon. */
static inline void row_json_put(struct row_json *out, struct bytes json)
{
    char *at = row_json_begin(out, json.size);
    if (at != NULL)
        row_json_end(out, mempcpy(at, json.data, json.size));
}

static inline void row_json_literal(struct row_json *out, const char *json)
{
    row_json_put(out, bytes_of_text(json));
}

static inline void row_json_close(struct row_json *out, char bracket)
{
    buffer_put_u8(&out->text, (uint8_t)bracket);
}

void row_json_integer(struct row_json *out, int64_t value);

/* From their bits. One that is not finite is null, but in a key its name. */
void row_json_float(struct row_json *out, uint32_t bits);
void row_json_double(struct row_json *out, uint64_t bits);

void row_json_decimal(struct row_json *out, __int128_t unscaled, unsigned scale);
void row_json_text(struct row_json *out, struct bytes text);
void row_json_base64(struct row_json *out, struct bytes data);

/* The value that is put between these two becomes a key: a string, and a colon. */
size_t row_json_begin_key(struct row_json *out);
void row_json_end_key(struct row_json *out, size_t begun);
