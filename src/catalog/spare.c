#include "catalog/spare.h"

#include "catalog/apply.h"
#include "catalog/dump.h"
#include "disk/preamble.h"

#define MAGIC "HRCSPARE"

enum { VERSION = 1, OP_AT = PREAMBLE_BYTES, HEADER_BYTES = OP_AT + 8 };

enum hr_status spare_save(struct disk *disk, const struct catalog_state *state,
                          struct hr_error *err)
{
    struct buffer file = {0};
    buffer_put_zeros(&file, PREAMBLE_BYTES);
    buffer_put_u64(&file, state->head.op);
    catalog_dump(state, NULL, &file);
    enum hr_status status = file.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK) {
        preamble_store(file.data, file.size, MAGIC, VERSION, 0);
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
    uint32_t version = 0;
    if (!preamble_check(buffer_bytes(&out->file), MAGIC, 0, &version) || version != VERSION)
        return false;
    struct reader r = reader_of(buffer_bytes(&out->file));
    reader_bytes(&r, PREAMBLE_BYTES);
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
