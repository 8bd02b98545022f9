#include "disk/reserve.h"

#define RESERVE_PATH "reserve"
#define RESERVE_BYTES (16 * MIB)
#define SLICE_BYTES (256 * KIB)

/* Best effort: a file system that cannot allocate ahead has no reserve. */
void reserve_refill(struct disk *disk)
{
    struct disk_space space;
    struct disk_file *file = NULL;
    if (disk_space(disk, &space, NULL) != HR_OK || space.free_bytes < 2 * RESERVE_BYTES ||
        disk_open(disk, RESERVE_PATH, DISK_CREATE, &file, NULL) != HR_OK)
        return;
    if (disk->ops->size(file) < (int64_t)RESERVE_BYTES &&
        disk->ops->allocate(file, RESERVE_BYTES) == 0)
        disk->ops->truncate(file, RESERVE_BYTES);
    disk_close(file);
}

bool reserve_spend(struct disk *disk, enum hr_status status)
{
    struct disk_file *file = NULL;
    if (status != HR_DISK_FULL ||
        disk_open(disk, RESERVE_PATH, DISK_EXISTING, &file, NULL) != HR_OK)
        return false;
    uint64_t size = 0;
    bool spent = disk_size(file, &size, NULL) == HR_OK && size > 0 &&
                 disk_truncate(file, size - MIN(size, SLICE_BYTES), NULL) == HR_OK;
    disk_close(file);
    return spent;
}
