#include "base/reader.h"

struct bytes reader_bytes(struct reader *r, size_t size)
{
    if (r->failed || size > r->left) {
        r->failed = true;
        return (struct bytes){0};
    }
    struct bytes taken = {r->next, size};
    if (size > 0)
        r->next += size;
    r->left -= size;
    return taken;
}

struct bytes reader_rest(struct reader *r)
{
    return reader_bytes(r, r->left);
}

uint8_t reader_u8(struct reader *r)
{
    struct bytes taken = reader_bytes(r, 1);
    return taken.size > 0 ? taken.data[0] : 0;
}

uint16_t reader_u16(struct reader *r)
{
    struct bytes taken = reader_bytes(r, 2);
    return taken.size > 0 ? load_u16(taken.data) : 0;
}

uint32_t reader_u32(struct reader *r)
{
    struct bytes taken = reader_bytes(r, 4);
    return taken.size > 0 ? load_u32(taken.data) : 0;
}

uint64_t reader_u64(struct reader *r)
{
    struct bytes taken = reader_bytes(r, 8);
    return taken.size > 0 ? load_u64(taken.data) : 0;
}

struct u128 reader_u128(struct reader *r)
{
    struct bytes taken = reader_bytes(r, 16);
    return taken.size > 0 ? load_u128(taken.data) : (struct u128){0};
}

bool reader_flag(struct reader *r)
{
    uint8_t value = reader_u8(r);
    reader_require(r, value <= 1);
    return value == 1;
}

struct bytes reader_sized8(struct reader *r)
{
    return reader_bytes(r, reader_u8(r));
}

struct bytes reader_sized32(struct reader *r)
{
    return reader_bytes(r, reader_u32(r));
}
