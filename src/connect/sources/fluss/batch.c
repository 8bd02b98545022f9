#include "connect/sources/fluss/batch.h"

#include <isa-l/crc.h>

#include "base/reader.h"

/* Version 1 adds statistics, and version 2 the leader's epoch too. */
enum { VERSION_MAX = 2, APPEND_ONLY = 1, WRITER_SIZE = 12, ROWS_MAX = 1 << 24 };

uint64_t fluss_batch_size(struct bytes input)
{
    if (input.size < FLUSS_BATCH_PREFIX_SIZE)
        return FLUSS_BATCH_PREFIX_SIZE;
    return FLUSS_BATCH_PREFIX_SIZE + (uint64_t)load_u32(input.data + 8);
}

enum hr_status fluss_batch_parse(struct bytes input, bool is_projected, struct fluss_batch *out,
                                 struct hr_error *err)
{
    struct reader r = reader_of(input);
    out->base_offset = reader_u64(&r);
    reader_u32(&r);
    uint8_t version = reader_u8(&r);
    if (version > VERSION_MAX)
        return error_set(err, HR_DAMAGED, "a batch is damaged, or in the unknown format %u",
                         version);
    out->time_ms = reader_u64(&r);
    if (version == 2)
        reader_u32(&r);
    uint32_t crc = reader_u32(&r);
    struct reader checked = r;
    out->schema_id = reader_u16(&r);
    out->is_append_only = reader_u8(&r) & APPEND_ONLY;
    uint64_t offsets = (uint64_t)reader_u32(&r) + 1;
    reader_bytes(&r, WRITER_SIZE);
    out->row_count = reader_u32(&r);
    if (version > 0)
        reader_sized32(&r);
    out->records = reader_rest(&r);
    out->end_offset = out->base_offset + offsets;

    if (r.failed || input.size > INT32_MAX)
        return error_set(err, HR_DAMAGED, "a batch is shorter than its header");
    if (!is_projected && crc != ~crc32_iscsi((uint8_t *)checked.next, (int)checked.left, ~0U))
        return error_set(err, HR_DAMAGED, "a batch fails its checksum");
    if (out->base_offset > INT64_MAX - offsets || offsets > ROWS_MAX ||
        offsets != MAX(out->row_count, 1U))
        return error_set(err, HR_DAMAGED, "a batch's offsets do not match its %u rows",
                         out->row_count);
    if (out->time_ms > INT64_MAX / 1000)
        out->time_ms = 0;
    return HR_OK;
}
