/* The file layer over a real directory. */
#pragma once

#include "disk/disk.h"

#define DISK_LOCK_NAME "lock"

/* Creates `dir` if it is missing, private to its owner, and locks it against other processes:
 * HR_IN_USE if one holds it. */
MUST_USE enum hr_status disk_posix_open(const char *dir, struct disk **out, struct hr_error *err);

enum disk_access {
    DISK_READ_WRITE,
    DISK_READ_ONLY, /* creates nothing, and shares the lock with other readers */
};

/* The same for any directory. Errors call it `noun`, such as "the backup". */
MUST_USE enum hr_status disk_posix_open_as(const char *dir, const char *noun,
                                           enum disk_access access, struct disk **out,
                                           struct hr_error *err);

/* Every file must be closed. Accepts NULL. */
void disk_posix_close(struct disk *disk);
