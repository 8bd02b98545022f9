/* Making a data directory from a backup, which is only read. Every call blocks. */
#pragma once

#include "maintenance/contents.h"
#include "support/logger.h"

struct restore {
    struct manifest manifest;
    bool needs_key; /* it has encrypted streams */

    /* Its own. */
    const char *dir;
    struct disk *disk;
    struct observer *observer;
    struct catalog_state state;
    struct buffer rows, offsets;
    struct buffer batches; /* the file at hand */
};

/* Refuses a data directory that is neither missing nor empty, and changes nothing. */
MUST_USE enum hr_status restore_inspect_target(const char *data_dir, struct hr_error *err);

/* Reads and verifies all of the backup; an error names the file. Borrows `dir` and `observer`.
 * Close `restore` even after a failure. */
MUST_USE enum hr_status restore_open(struct restore *restore, const char *dir,
                                     struct observer *observer, struct hr_error *err);

/* A failure removes what was written. A crash leaves logs without a catalog, on which no server
 * starts. */
MUST_USE enum hr_status restore_into(struct restore *restore, const char *data_dir,
                                     const struct logger *logger, struct hr_error *err);

void restore_close(struct restore *restore);
