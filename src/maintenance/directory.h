/* Taking over a directory that a user has named, without touching one that holds other things. */
#pragma once

#include "catalog/catalog.h"
#include "disk/posix.h"
#include "log/store.h"

struct directory_use {
    const char *noun;                  /* "the backup", for errors */
    bool (*accepts)(const char *name); /* NULL for nothing */
};

/* Creates it if need be, and locks it. HR_IN_USE if another process has it, or if it holds a file
 * that is not accepted. Close `*out` with disk_posix_close(). */
MUST_USE enum hr_status directory_claim(const char *dir, const struct directory_use *use,
                                        struct disk **out, struct hr_error *err);

/* Refuses as that would, and changes nothing. */
MUST_USE enum hr_status directory_inspect(const char *dir, const struct directory_use *use,
                                          struct hr_error *err);

/* Opens and locks a directory that a server has used, and refuses any other without a trace. */
MUST_USE enum hr_status directory_open_data(const char *dir, enum disk_access access,
                                            struct disk **out, struct hr_error *err);

/* Its catalog, which drops no record of the change log meanwhile. Close it whatever the result. */
MUST_USE enum hr_status directory_open_catalog(struct disk *disk, const struct logger *logger,
                                               struct catalog **out, struct hr_error *err);

/* For a store on its logs, with no floor of free space. `helper` removes files, and reads. */
struct store_config directory_store_config(struct disk *disk, const struct logger *logger,
                                           struct executor *helper,
                                           const struct catalog_head *head);

/* Whether the name says nothing of what a directory is used for. */
bool directory_ignores(const char *name);
