#include "catalog/spare.h"

#include "catalog/apply.h"
#include "catalog/dump.h"

#define MAGIC "HRCSPARE"

enum { VERSION = 1, CHECKSUM_BYTES = 8, OP_AT = 20, HEADER_BYTES = 28 };

enum hr_status spare_save(struct disk *disk, const struct catalog_state *state,
                          struct hr_error *err)
{
    struct buffer file = {0};
    buffer_put_zeros(&file, CHECKSUM_BYTES);
    buffer_put(&file, MAGIC, strlen(MAGIC));
    buffer_put_u32(&file, VERSION);
    buffer_put_u64(&file, state->head.op);
    catalog_dump(state, NULL, &file);
    enum hr_status status = file.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK) {
        store_u64(file.data, checksum(file.data + CHECKSUM_BYTES, file.size - CHECKSUM_BYTES));
        status = disk_replace_file(disk, ".", SPARE_PATH, buffer_bytes(&file), err);
    }
    buffer_free(&file);
    return status;
}

uint64_t spare_peek_op(struct disk *disk)
{
    struct buffer header = {0};
    bool is_read = disk_read_file(disk, SPARE_PATH, HEADER_BYTES, &header, NULL) == HR_OK &&
                   header.size == HEADER_BYTES;
    uint64_t op = is_read ? load_u64(header.data + OP_AT) : 0;
    buffer_free(&header);
    return op;
}

bool spare_load(struct disk *disk, struct spare *out)
{
    *out = (struct spare){0};
    if (disk_read_file(disk, SPARE_PATH, 2 * GIB, &out->file, NULL) != HR_OK)
        return false;
    struct reader r = reader_of(buffer_bytes(&out->file));
    uint64_t expected = reader_u64(&r);
    if (r.failed || checksum(r.next, r.left) != expected ||
        !bytes_equal(reader_bytes(&r, strlen(MAGIC)), bytes_of_text(MAGIC)) ||
        reader_u32(&r) != VERSION)
        return false;
    uint64_t op = reader_u64(&r);
    out->rows = (struct bytes){r.next, r.left};
    struct catalog_state state;
    state_init(&state);
    bool is_sound = true;
    for (struct row row; is_sound && txn_next_row(&r, &row);)
        is_sound = row.body.size > 0 && state_apply(&state, &row, NULL);
    out->head = state.head;
    state_free(&state);
    return is_sound && !r.failed && out->head.op == op;
}
