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

/* Returns the version. `checked` is what the checksum covers. */
static uint8_t take_header(struct reader *r, struct fluss_batch *out, struct reader *checked)
{
    out->base_offset = reader_u64(r);
    reader_u32(r);
    uint8_t version = reader_u8(r);
    uint64_t time_ms = reader_u64(r);
    out->mark.time_ms = time_ms <= INT64_MAX / 1000 ? time_ms : 0;
    if (version == 2)
        reader_u32(r);
    out->mark.crc = reader_u32(r);
    *checked = *r;
    out->schema_id = reader_u16(r);
    out->is_append_only = reader_u8(r) & APPEND_ONLY;
    out->mark.end_offset = out->base_offset + reader_u32(r) + 1;
    reader_bytes(r, WRITER_SIZE);
    out->row_count = reader_u32(r);
    return version;
}

bool fluss_batch_mark(struct bytes input, struct fluss_mark *out)
{
    struct reader r = reader_of(input), checked;
    struct fluss_batch batch;
    uint8_t version = take_header(&r, &batch, &checked);
    *out = batch.mark;
    return !r.failed && version <= VERSION_MAX;
}

enum hr_status fluss_batch_parse(struct bytes input, bool is_projected, struct fluss_batch *out,
                                 struct hr_error *err)
{
    struct reader r = reader_of(input), checked;
    uint8_t version = take_header(&r, out, &checked);
    if (version > VERSION_MAX)
        return error_set(err, HR_DAMAGED, "a batch is damaged, or in the unknown format %u",
                         version);
    if (version > 0)
        reader_sized32(&r);
    out->records = reader_rest(&r);

    if (r.failed || input.size > INT32_MAX)
        return error_set(err, HR_DAMAGED, "a batch is shorter than its header");
    if (!is_projected &&
        out->mark.crc != ~crc32_iscsi((uint8_t *)checked.next, (int)checked.left, ~0U))
        return error_set(err, HR_DAMAGED, "a batch fails its checksum");
    uint64_t offsets = out->mark.end_offset - out->base_offset;
    if (out->base_offset > INT64_MAX - offsets || offsets > ROWS_MAX ||
        offsets != MAX(out->row_count, 1U))
        return error_set(err, HR_DAMAGED, "a batch's offsets do not match its %u rows",
                         out->row_count);
    if (is_projected && out->row_count == 0 && out->records.size > 0)
        return error_set(err, HR_DAMAGED, "a batch claims to have no rows, but is not empty");
    return HR_OK;
}
