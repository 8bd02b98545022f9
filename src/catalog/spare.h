/* A second copy of the catalog, in case the database is damaged while the server is stopped, or was
 * before and nobody noticed. It is written from memory at each stop, and removed before anything
 * changes, so if it is there it is current. All of it blocks. */
#pragma once

#include "catalog/rows.h"
#include "disk/disk.h"

#define SPARE_PATH "catalog.spare"

MUST_USE enum hr_status spare_save(struct disk *disk, const struct catalog_state *state,
                                   struct hr_error *err);

/* The operation that it says it is as of, unverified, or 0. */
uint64_t spare_peek_op(struct disk *disk);

struct spare {
    struct catalog_head head;
    struct bytes rows; /* as catalog_dump() gives them */
    struct buffer file;
};

/* False unless it is there and sound. Free its `file` whatever the result. */
MUST_USE bool spare_load(struct disk *disk, struct spare *out);
