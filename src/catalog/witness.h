/* A small file that remembers the catalog's last operation. SQLite takes a damaged write-ahead log
 * for a torn one and goes back in silence, which would bring deleted users back; this notices.
 *
 * It is written after each commit and never synced, so it may say too little but never too much.
 * Thread: the catalog's. */
#pragma once

#include "disk/disk.h"

#define WITNESS_PATH "catalog.op"

/* Gives the last operation that the file knows of, or 0. Close `*out` with disk_close(). */
MUST_USE enum hr_status witness_open(struct disk *disk, struct disk_file **out, uint64_t *out_op,
                                     struct hr_error *err);

void witness_note(struct disk_file *witness, uint64_t op);
