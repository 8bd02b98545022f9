/* A file that holds disk space back, so that login, offset commits, deletion and start-up still
 * work after something else has filled the disk. Any thread. */
#pragma once

#include "disk/disk.h"

/* Gives the space up if the disk is nearly full, and takes it again once there is plenty. Returns
 * the bytes that are free afterwards, or UINT64_MAX if that cannot be known. */
uint64_t reserve_adjust(struct disk *disk);
