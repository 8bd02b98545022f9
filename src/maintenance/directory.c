#include "maintenance/directory.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/database.h"
#include "catalog/spare.h"
#include "catalog/witness.h"
#include "maintenance/manifest.h"

bool directory_ignores(const char *name)
{
    return strcmp(name, DISK_LOCK_NAME) == 0 || strcmp(name, "lost+found") == 0;
}

static enum hr_status check_names(struct disk *disk, const char *dir,
                                  const struct directory_use *use, struct hr_error *err)
{
    struct buffer names = {0};
    enum hr_status status = disk_list(disk, ".", &names, err);
    for (const char *name = NULL; status == HR_OK && (name = disk_list_next(&names, name));)
        if (!directory_ignores(name) && (use->accepts == NULL || !use->accepts(name)))
            status = error_set(err, HR_IN_USE, "%s holds %s%s; name a new or empty directory", dir,
                               name, use->accepts != NULL ? ", which no backup has" : " already");
    buffer_free(&names);
    return status;
}

enum hr_status directory_inspect(const char *dir, const struct directory_use *use,
                                 struct hr_error *err)
{
    struct disk *disk = NULL;
    enum hr_status status = disk_posix_open_as(dir, use->noun, DISK_READ_ONLY, &disk, err);
    if (status != HR_OK)
        return status == HR_NOT_FOUND ? HR_OK : status;
    status = check_names(disk, dir, use, err);
    disk_posix_close(disk);
    return status;
}

enum hr_status directory_claim(const char *dir, const struct directory_use *use, struct disk **out,
                               struct hr_error *err)
{
    struct disk *disk = NULL;
    enum hr_status status = directory_inspect(dir, use, err); /* before a lock file is left in it */
    if (status == HR_OK)
        status = disk_posix_open_as(dir, use->noun, DISK_READ_WRITE, &disk, err);
    if (status == HR_OK)
        status = check_names(disk, dir, use, err);
    if (status == HR_OK)
        *out = disk;
    else
        disk_posix_close(disk);
    return status;
}

static bool has_file(struct disk *disk, const char *path)
{
    struct disk_file *file = NULL;
    enum hr_status status = disk_open(disk, path, DISK_EXISTING, &file, NULL);
    disk_close(file);
    return status != HR_NOT_FOUND;
}

/* Files are private to whoever makes them, so one made under sudo would lock the server out. */
static enum hr_status check_owner(const char *dir, struct hr_error *err)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" DISK_LOCK_NAME, dir);
    struct stat lock;
    if (stat(path, &lock) != 0 || lock.st_uid == geteuid())
        return HR_OK;
    return error_set(
        err, HR_DENIED,
        "the files in %s belong to user %u; run this as that user, as with sudo -u '#%u'", dir,
        lock.st_uid, lock.st_uid);
}

enum hr_status directory_open_data(const char *dir, enum disk_access access, struct disk **out,
                                   struct hr_error *err)
{
    static const char noun[] = "the data directory";
    struct disk *disk = NULL;
    enum hr_status status = disk_posix_open_as(dir, noun, DISK_READ_ONLY, &disk, err);
    if (status == HR_OK && has_file(disk, MANIFEST_NAME))
        status = error_set(err, HR_NOT_FOUND,
                           "%s is a backup; headrace restore --check verifies it", dir);
    else if (status == HR_OK && !has_file(disk, DATABASE_PATH) && !has_file(disk, SPARE_PATH))
        status = has_file(disk, WITNESS_PATH)
                     ? error_set(err, HR_DAMAGED,
                                 "%s has lost its " DATABASE_PATH "; restore a backup", dir)
                     : error_set(err, HR_NOT_FOUND,
                                 "%s is no data directory: it has no " DATABASE_PATH, dir);
    disk_posix_close(disk);
    if (status == HR_OK && access == DISK_READ_WRITE)
        status = check_owner(dir, err);
    return status == HR_OK ? disk_posix_open_as(dir, noun, access, out, err) : status;
}

enum hr_status directory_open_catalog(struct disk *disk, const struct logger *logger,
                                      struct catalog **out, struct hr_error *err)
{
    static const uint64_t capacities[RING_COUNT] = {UINT32_MAX, UINT32_MAX};
    enum hr_status status = catalog_open(disk, logger, capacities, out, err);
    if (status == HR_OK && catalog_state(*out)->head.op == 0)
        return error_set(err, HR_DAMAGED, DATABASE_PATH " is empty");
    return status;
}

struct store_config directory_store_config(struct disk *disk, const struct logger *logger,
                                           struct executor *helper, const struct catalog_head *head)
{
    return (struct store_config){.disk = disk,
                                 .logger = logger,
                                 .remover = helper,
                                 .reader = helper,
                                 .cluster = {head->cluster_id, head->cluster_salt},
                                 .leader_epoch = head->leader_epoch,
                                 .limits = {.sync_interval_us = SECOND_US,
                                            .unsynced_bytes_max = GIB,
                                            .open_files_max = 128}};
}
