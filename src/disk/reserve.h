/* A file that holds disk space back, so that login, offset commits, deletion and start-up still
 * work after something else has filled the disk. Any thread. */
#pragma once

#include "disk/disk.h"

/* Brings the file to its full size, if there is plenty of space. */
void reserve_refill(struct disk *disk);

/* For a write that must succeed. If `status` says that the disk is full, gives up a slice and
 * returns true: try again at once, before whatever fills the disk takes that too. */
MUST_USE bool reserve_spend(struct disk *disk, enum hr_status status);
