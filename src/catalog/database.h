/* The catalog's rows in SQLite, and all the SQL there is. Thread: one at a time; every call blocks.
 */
#pragma once

#include "catalog/rows.h"
#include "disk/disk.h"

#define DATABASE_PATH "catalog.db"

struct database;

MUST_USE enum hr_status database_open(struct disk *disk, struct database **out,
                                      struct hr_error *err);

/* Accepts NULL. */
void database_close(struct database *database);

/* Renames a closed database's files, to a new name that `*out` gets. */
MUST_USE enum hr_status database_set_aside(struct disk *disk, struct disk_path *out,
                                           struct hr_error *err);

/* Applies every row to `state`, parents first, and fails if one is damaged or missing. */
MUST_USE enum hr_status database_load(struct database *database, struct catalog_state *state,
                                      struct hr_error *err);

/* Says that what was loaded is sound. Until then, closing leaves the files as they are. */
void database_accept(struct database *database);

/* Stores a transaction's rows, all or none, and syncs. Once a sync has failed, so does every later
 * commit: what the file holds is no longer known. */
MUST_USE enum hr_status database_commit(struct database *database, struct bytes rows,
                                        struct hr_error *err);
