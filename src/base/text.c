#include "base/text.h"

#include <stdio.h>
#include <strings.h>

size_t text_decode(struct bytes text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0)
        return 0;
    uint32_t value = text.data[0];
    if (value < 0x80) {
        *character = value;
        return 1;
    }
    size_t length = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;
    if (value < 0xc0 || value > 0xf4 || length > text.size)
        return 0;
    value &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text.data[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

bool text_is_utf8(struct bytes text)
{
    for (size_t at = 0; at < text.size;) {
        uint32_t character;
        size_t length = text_decode((struct bytes){text.data + at, text.size - at}, &character);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

bool text_is_word(struct bytes text, const char *word)
{
    return text.size == strlen(word) &&
           (text.size == 0 || strncasecmp((const char *)text.data, word, text.size) == 0);
}

struct bytes text_cut(struct bytes *text, char separator)
{
    struct bytes whole = *text;
    const uint8_t *at = whole.size > 0 ? memchr(whole.data, separator, whole.size) : NULL;
    if (at == NULL) {
        *text = (struct bytes){0};
        return whole;
    }
    size_t size = (size_t)(at - whole.data);
    *text = (struct bytes){at + 1, whole.size - size - 1};
    return (struct bytes){whole.data, size};
}

struct bytes text_trim(struct bytes text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = (struct bytes){text.data + 1, text.size - 1};
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

bool text_is_control(uint32_t character)
{
    bool breaks_or_reorders = (character >= 0x2028 && character <= 0x202e) ||
                              (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || breaks_or_reorders;
}

size_t text_escape(char *out, size_t capacity, struct bytes text)
{
    size_t used = 0;
    for (size_t at = 0; at < text.size && used + 4 < capacity;) {
        uint32_t character = 0;
        size_t length = text_decode((struct bytes){text.data + at, text.size - at}, &character);
        if (length == 0 || text_is_control(character)) {
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", text.data[at++]);
            continue;
        }
        memcpy(out + used, text.data + at, length);
        used += length;
        at += length;
    }
    out[used] = '\0';
    return used;
}
