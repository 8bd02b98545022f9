/* Writing a backup into its directory. Every call blocks.
 *
 * Invariants:
 * 1. The manifest is replaced only once all that it names is durable.
 * 2. A file is removed only once a manifest that does not name it is durable. */
#pragma once

#include <headrace/backup.h>

#include "maintenance/contents.h"

/* A running server, as of one cut. */
struct backup_source {
    const struct hr_backup_info *info;
    /* As hr_backup_read(). */
    enum hr_status (*read)(struct backup_source *source, uint64_t log_id, uint64_t *offset,
                           struct bytes *out, struct hr_error *err);
};

struct backup {
    struct manifest manifest; /* what the directory holds */
    uint64_t copied_bytes;
    bool needs_key; /* it has encrypted streams */

    /* Its own. */
    const char *dir;
    struct bytes group;
    struct disk *disk;
};

/* Refuses a directory that holds anything but a backup of `group`, which is empty for everything.
 * Borrows both. Close `backup` even after a failure. */
MUST_USE enum hr_status backup_open(struct backup *backup, const char *dir, struct bytes group,
                                    struct hr_error *err);

/* Brings the directory up to the source's cut. A failure leaves a whole backup if there was one. */
MUST_USE enum hr_status backup_update(struct backup *backup, struct backup_source *source,
                                      struct observer *observer, struct hr_error *err);

void backup_close(struct backup *backup);
