/* The file layer over a real directory. */
#pragma once

#include "disk/disk.h"

/* Creates `dir` if it is missing, private to its owner, and locks it against other processes:
 * HR_IN_USE if one holds it. */
MUST_USE enum hr_status disk_posix_open(const char *dir, struct disk **out, struct hr_error *err);

/* Every file must be closed. Accepts NULL. */
void disk_posix_close(struct disk *disk);
