#include "disk/reserve.h"

#define RESERVE_PATH "reserve"
#define RESERVE_BYTES (16 * MIB)
#define NEARLY_FULL_BYTES (2 * MIB)

static uint64_t free_bytes(struct disk *disk)
{
    struct disk_space space;
    bool known = disk_space(disk, &space, NULL) == HR_OK && space.total_bytes > 0;
    return known ? space.free_bytes : UINT64_MAX;
}

/* Best effort: a file system that cannot allocate ahead has no reserve. */
static void take(struct disk *disk)
{
    struct disk_file *file = NULL;
    if (disk_open(disk, RESERVE_PATH, DISK_CREATE, &file, NULL) != HR_OK)
        return;
    if (disk->ops->size(file) == 0 && disk->ops->allocate(file, RESERVE_BYTES) == 0)
        disk->ops->truncate(file, RESERVE_BYTES);
    disk_close(file);
}

uint64_t reserve_adjust(struct disk *disk)
{
    uint64_t available = free_bytes(disk);
    if (available < NEARLY_FULL_BYTES)
        disk->ops->remove(disk, RESERVE_PATH);
    else if (available >= 2 * RESERVE_BYTES)
        take(disk);
    return free_bytes(disk);
}
