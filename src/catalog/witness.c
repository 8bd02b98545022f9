#include "catalog/witness.h"

#include "base/checksum.h"

enum hr_status witness_open(struct disk *disk, struct disk_file **out, uint64_t *out_op,
                            struct hr_error *err)
{
    uint8_t note[16] = {0};
    size_t size = 0;
    enum hr_status status = disk_open(disk, WITNESS_PATH, DISK_CREATE, out, err);
    if (status == HR_OK)
        status = disk_read(*out, note, sizeof note, 0, &size, err);
    *out_op = load_u64(note) == checksum(note + 8, 8) ? load_u64(note + 8) : 0;
    return status;
}

void witness_note(struct disk_file *witness, uint64_t op)
{
    uint8_t note[16];
    store_u64(note + 8, op);
    store_u64(note, checksum(note + 8, 8));
    witness->disk->ops->write(witness, &(struct iovec){note, sizeof note}, 1, 0);
}
