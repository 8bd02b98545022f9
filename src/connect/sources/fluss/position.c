#include "connect/sources/fluss/position.h"

#include "base/reader.h"

enum { VERSION = 1 };

struct bytes fluss_position_encode(const struct fluss_position *position,
                                   uint8_t out[FLUSS_POSITION_SIZE])
{
    out[0] = VERSION;
    store_u64(out + 1, (uint64_t)position->table.table_id);
    store_u64(out + 9, (uint64_t)position->table.created_ms);
    store_u64(out + 17, (uint64_t)position->partition_id);
    store_u16(out + 25, position->restarts);
    store_u64(out + 27, position->offset);
    store_u64(out + 35, position->last.time_ms);
    store_u64(out + 43, position->last.end_offset);
    store_u32(out + 51, position->last.crc);
    return (struct bytes){out, FLUSS_POSITION_SIZE};
}

bool fluss_position_decode(struct bytes stored, struct fluss_position *out)
{
    struct reader r = reader_of(stored);
    reader_require(&r, reader_u8(&r) == VERSION);
    out->table.table_id = (int64_t)reader_u64(&r);
    out->table.created_ms = (int64_t)reader_u64(&r);
    out->partition_id = (int64_t)reader_u64(&r);
    out->restarts = reader_u16(&r);
    out->offset = reader_u64(&r);
    out->last.time_ms = reader_u64(&r);
    out->last.end_offset = reader_u64(&r);
    out->last.crc = reader_u32(&r);
    return reader_finish(&r) && out->offset <= INT64_MAX;
}
