/* SQLite's files through our file layer. For one connection with exclusive locking, so it needs no
 * locks and no shared memory. Thread: the connection's. */
#pragma once

#include <sqlite3.h>

#include "disk/disk.h"

struct vfs {
    sqlite3_vfs base;
    char name[40];
    struct disk *disk;
    struct hr_error failure; /* of the last call that failed, which SQLite would only summarise */
    bool sync_failed;
};

/* `vfs` must stay where it is until vfs_unregister(). */
MUST_USE enum hr_status vfs_register(struct vfs *vfs, struct disk *disk, struct hr_error *err);
void vfs_unregister(struct vfs *vfs);
