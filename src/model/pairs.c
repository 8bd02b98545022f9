#include "model/pairs.h"

static struct value read_value(struct reader *r)
{
    struct value value;
    value.kind = reader_u8(r);
    value.bytes = reader_sized32(r);
    reader_require(r, value.kind != 0 && value.bytes.size > 0 && value.bytes.size <= UINT8_MAX);
    return value;
}

bool pairs_next(struct reader *block, struct pair *out)
{
    if (!reader_has_more(block))
        return false;
    out->key = read_value(block);
    out->value = read_value(block);
    return !block->failed;
}

static void put_value(struct buffer *block, struct value value)
{
    block->failed |= value.bytes.size > UINT32_MAX;
    uint8_t *at = buffer_extend(block, 1 + sizeof(uint32_t) + value.bytes.size);
    if (at == NULL)
        return;
    at[0] = value.kind;
    store_u32(at + 1, (uint32_t)value.bytes.size);
    if (value.bytes.size > 0)
        memcpy(at + 1 + sizeof(uint32_t), value.bytes.data, value.bytes.size);
}

void pairs_put(struct buffer *block, struct pair pair)
{
    put_value(block, pair.key);
    put_value(block, pair.value);
}
