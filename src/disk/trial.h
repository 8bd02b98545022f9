/* A disk that reads another and keeps every change to itself, in memory. Recovery can so be tried
 * on a directory that stays as it is. Thread: one at a time. */
#pragma once

#include "disk/disk.h"

/* Borrows `base`. The disk is full once it holds `bytes_max` of changes. */
MUST_USE enum hr_status disk_trial_open(struct disk *base, uint64_t bytes_max, struct disk **out,
                                        struct hr_error *err);

/* Every file must be closed. Accepts NULL. */
void disk_trial_close(struct disk *disk);
