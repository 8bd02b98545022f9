#include "catalog/witness.h"

#include <inttypes.h>

#include "base/checksum.h"

#define WITNESS_PATH "catalog.op"

enum hr_status witness_open(struct disk *disk, uint64_t op, struct disk_file **out,
                            struct hr_error *err)
{
    uint8_t note[16] = {0};
    size_t size = 0;
    enum hr_status status = disk_open(disk, WITNESS_PATH, DISK_CREATE, out, err);
    if (status == HR_OK)
        status = disk_read(*out, note, sizeof note, 0, &size, err);
    if (status != HR_OK || load_u64(note) != checksum(note + 8, 8) || load_u64(note + 8) <= op)
        return status;
    return error_set(err, HR_DAMAGED,
                     "catalog.db ends at operation %" PRIu64 ", but %" PRIu64
                     " were committed: it or catalog.db-wal is damaged, lost or an older copy."
                     " To start without the later changes, delete " WITNESS_PATH,
                     op, load_u64(note + 8));
}

void witness_note(struct disk_file *witness, uint64_t op)
{
    uint8_t note[16];
    store_u64(note + 8, op);
    store_u64(note, checksum(note + 8, 8));
    witness->disk->ops->write(witness, &(struct iovec){note, sizeof note}, 1, 0);
}
