#include "maintenance/directory.h"

#include "disk/posix.h"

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
