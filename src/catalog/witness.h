/* A small file that remembers the catalog's last operation. SQLite takes a damaged write-ahead log
 * for a torn one and goes back in silence, which would bring deleted users back; this notices.
 *
 * It is written after each commit and never synced, so it may say too little but never too much.
 * Thread: the catalog's. */
#pragma once

#include "disk/disk.h"

/* Fails if the file knows of a later operation than `op`. Close `*out` with disk_close(). */
MUST_USE enum hr_status witness_open(struct disk *disk, uint64_t op, struct disk_file **out,
                                     struct hr_error *err);

void witness_note(struct disk_file *witness, uint64_t op);
