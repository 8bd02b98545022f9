/* Typed keys and values, of which a message's headers and a topic's options are made. */
#ifndef HEADRACE_VALUE_H
#define HEADRACE_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include <headrace/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are Iggy's. What is read may have a kind of a later release. */
enum hr_value_kind {
    HR_VALUE_RAW = 1,
    HR_VALUE_STRING = 2, /* UTF-8, not terminated */
    HR_VALUE_BOOL = 3,   /* one byte, 0 or 1 */
    HR_VALUE_I8 = 4,
    HR_VALUE_I16 = 5,
    HR_VALUE_I32 = 6,
    HR_VALUE_I64 = 7,
    HR_VALUE_I128 = 8,
    HR_VALUE_U8 = 9,
    HR_VALUE_U16 = 10,
    HR_VALUE_U32 = 11,
    HR_VALUE_U64 = 12,
    HR_VALUE_U128 = 13,
    HR_VALUE_F32 = 14,
    HR_VALUE_F64 = 15,
};

/* 1 to 255 borrowed bytes, at any alignment. Numbers are little-endian and have their kind's size.
 */
struct hr_value {
    uint32_t kind; /* an enum hr_value_kind */
    const void *data;
    size_t size;
};

struct hr_pair {
    struct hr_value key, value;
};

static inline struct hr_value hr_text(const char *text)
{
    struct hr_value value = {HR_VALUE_STRING, text, text != NULL ? strlen(text) : 0};
    return value;
}

static inline struct hr_value hr_raw(const void *data, size_t size)
{
    struct hr_value value = {HR_VALUE_RAW, data, size};
    return value;
}

/* Pairs as they lie in a reply. They last as long as what they came from. */
struct hr_pairs {
    const void *encoded;
    size_t size;
};

/* Takes the first pair off `pairs`, so walk a copy. False at the end, and at a malformed pair,
 * which leaves `size` above 0. Any thread. */
HR_API bool hr_pairs_next(struct hr_pairs *pairs, struct hr_pair *out);

#ifdef __cplusplus
}
#endif

#endif
