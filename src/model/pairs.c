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
    buffer_put_u8(block, value.kind);
    buffer_put_sized32(block, value.bytes);
}

void pairs_put(struct buffer *block, struct pair pair)
{
    put_value(block, pair.key);
    put_value(block, pair.value);
}
