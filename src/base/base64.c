#include "base/base64.h"

#include <openssl/evp.h>

enum { PIECE_BYTES = 768, PIECE_CHARACTERS = PIECE_BYTES / 3 * 4 };

static void replace(uint8_t *text, size_t length, const char from[2], const char to[2])
{
    for (size_t i = 0; i < length; i++)
        if ((char)text[i] == from[0] || (char)text[i] == from[1])
            text[i] = (uint8_t)to[(char)text[i] == from[1]];
}

size_t base64_encode(struct bytes data, enum base64_form form, char *out)
{
    size_t length = 0;
    for (size_t at = 0; at < data.size; at += PIECE_BYTES)
        length += (size_t)EVP_EncodeBlock((uint8_t *)out + length, data.data + at,
                                          (int)MIN(data.size - at, (size_t)PIECE_BYTES));
    if (form == BASE64_URL) {
        replace((uint8_t *)out, length, "+/", "-_");
        length = (data.size * 4 + 2) / 3;
    }
    out[length] = '\0';
    return length;
}

/* OpenSSL overlooks spaces and stray bits, so the result is encoded again and compared. */
static bool decode_piece(struct bytes text, enum base64_form form, uint8_t out[PIECE_BYTES],
                         size_t *out_size)
{
    size_t length = text.size;
    while (length > 0 && text.data[length - 1] == '=')
        length--;
    uint8_t padded[PIECE_CHARACTERS + 1];
    memset(padded, '=', sizeof padded);
    memcpy(padded, text.data, length);
    if (form == BASE64_URL)
        replace(padded, length, "-_", "+/");
    *out_size = length * 3 / 4;
    bool is_sound = length > 0 && EVP_DecodeBlock(out, padded, (int)(length + 3) / 4 * 4) > 0;
    if (is_sound) {
        length = base64_encode((struct bytes){out, *out_size}, form, (char *)padded);
        is_sound = bytes_equal(text, (struct bytes){padded, length});
    }
    explicit_bzero(padded, sizeof padded); /* it may be a key */
    return is_sound;
}

bool base64_decode(struct bytes text, enum base64_form form, uint8_t *out, size_t capacity,
                   size_t *out_size)
{
    uint8_t piece[PIECE_BYTES];
    bool is_sound = true;
    *out_size = 0;
    for (size_t at = 0, size = 0; is_sound && at < text.size; at += PIECE_CHARACTERS) {
        struct bytes part = {text.data + at, MIN(text.size - at, (size_t)PIECE_CHARACTERS)};
        is_sound = *out_size % PIECE_BYTES == 0 && decode_piece(part, form, piece, &size) &&
                   size <= capacity - *out_size;
        if (is_sound) {
            memcpy(out + *out_size, piece, size);
            *out_size += size;
        }
    }
    explicit_bzero(piece, sizeof piece);
    return is_sound;
}
