/* Base64, of which only the one canonical spelling of any bytes is accepted. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

enum base64_form {
    BASE64_STANDARD, /* with + and /, padded */
    BASE64_URL,      /* with - and _, not padded */
};

/* The room that the text of this many bytes needs, with its terminator. */
#define BASE64_CAPACITY(size) (((size) + 2) / 3 * 4 + 1)

/* Terminates `out`, and returns its length. */
size_t base64_encode(struct bytes data, enum base64_form form, char *out);

/* False also if the bytes do not fit. */
MUST_USE bool base64_decode(struct bytes text, enum base64_form form, uint8_t *out, size_t capacity,
                            size_t *out_size);
