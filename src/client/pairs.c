#include "client/pairs.h"

#include "base/text.h"
#include "client/arguments.h"
#include "model/pairs.h"

enum { VALUE_PREFIX_BYTES = 5 };

_Static_assert((int)HR_VALUE_RAW == VALUE_RAW && (int)HR_VALUE_F64 == VALUE_F64,
               "the public kinds are those of the wire");

static struct value value_of(struct hr_value value)
{
    return (struct value){(uint8_t)value.kind, {value.data, value.size}};
}

/* What is wrong with it, or NULL. */
static const char *fault_of(struct hr_value value)
{
    static const uint8_t sizes[] = {
        [HR_VALUE_BOOL] = 1, [HR_VALUE_I8] = 1,    [HR_VALUE_I16] = 2,   [HR_VALUE_I32] = 4,
        [HR_VALUE_I64] = 8,  [HR_VALUE_I128] = 16, [HR_VALUE_U8] = 1,    [HR_VALUE_U16] = 2,
        [HR_VALUE_U32] = 4,  [HR_VALUE_U64] = 8,   [HR_VALUE_U128] = 16, [HR_VALUE_F32] = 4,
        [HR_VALUE_F64] = 8};
    if (value.kind == 0 || value.kind >= ARRAY_LENGTH(sizes))
        return "has no enum hr_value_kind";
    if (value.data == NULL || value.size == 0 || value.size > UINT8_MAX)
        return "must have 1 to 255 bytes";
    if (sizes[value.kind] != 0 && sizes[value.kind] != value.size)
        return "does not have the size of its kind";
    if (value.kind == HR_VALUE_STRING && !text_is_utf8(value_of(value).bytes))
        return "is not UTF-8";
    if (value.kind == HR_VALUE_BOOL && *(const uint8_t *)value.data > 1)
        return "is neither 0 nor 1";
    return NULL;
}

enum hr_status pairs_measure(const struct hr_pair *pairs, size_t count, const char *kind,
                             size_t *out_size, struct hr_error *err)
{
    if (pairs == NULL && count > 0)
        return error_null_argument(err);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const char *in_key = fault_of(pairs[i].key);
        const char *fault = in_key != NULL ? in_key : fault_of(pairs[i].value);
        if (fault != NULL)
            return error_set(err, HR_INVALID_ARGUMENT, "the %s of %s %zu %s",
                             in_key != NULL ? "key" : "value", kind, i, fault);
        size += 2 * VALUE_PREFIX_BYTES + pairs[i].key.size + pairs[i].value.size;
        if (size > PAIRS_BYTES_MAX)
            return error_set(err, HR_HEADERS_TOO_LARGE, "the %ss take more than %d bytes", kind,
                             PAIRS_BYTES_MAX);
    }
    *out_size = size;
    return HR_OK;
}

void pairs_encode(const struct hr_pair *pairs, size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++)
        pairs_put(out, (struct pair){value_of(pairs[i].key), value_of(pairs[i].value)});
}

bool hr_pairs_next(struct hr_pairs *pairs, struct hr_pair *out)
{
    if (pairs == NULL || out == NULL)
        return false;
    struct reader block = reader_of((struct bytes){pairs->encoded, pairs->size});
    struct pair pair;
    if (!pairs_next(&block, &pair))
        return false;
    *out = (struct hr_pair){{pair.key.kind, pair.key.bytes.data, pair.key.bytes.size},
                            {pair.value.kind, pair.value.bytes.data, pair.value.bytes.size}};
    *pairs = (struct hr_pairs){block.next, block.left};
    return true;
}
