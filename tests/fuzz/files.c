#include "fuzz/files.h"

#include "fuzz/fuzz.h"
#include "log/layout.h"

void files_put(struct disk *disk, const char *path, struct bytes content)
{
    struct hr_error err;
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;)
        require_ok(disk_make_dir(disk, disk_path("%.*s", (int)(slash - path), path).text, &err));
    struct disk_file *file = NULL;
    require_ok(disk_open(disk, path, DISK_CREATE_EMPTY, &file, &err));
    if (content.size > 0)
        require_ok(disk_write(file, content, 0, &err));
    disk_close(file);
}

static void walk_directory(struct disk *disk, const char *directory, const char *prefix,
                           files_visit *visit, void *context)
{
    struct hr_error err;
    struct buffer names = {0};
    require_ok(disk_list(disk, directory, &names, &err));
    for (const char *name = NULL; (name = disk_list_next(&names, name)) != NULL;) {
        if (strcmp(name, LAYOUT_LOGS_DIR) == 0)
            continue;
        struct disk_path path = disk_path("%s%s", prefix, name);
        struct buffer content = {0};
        require_ok(disk_read_file(disk, path.text, GIB, &content, &err));
        visit(context, path.text, buffer_bytes(&content));
        buffer_free(&content);
    }
    buffer_free(&names);
}

void files_walk(struct disk *disk, files_visit *visit, void *context)
{
    struct hr_error err;
    walk_directory(disk, ".", "", visit, context);
    struct buffer logs = {0};
    require_ok(disk_list(disk, LAYOUT_LOGS_DIR, &logs, &err));
    for (const char *name = NULL; (name = disk_list_next(&logs, name)) != NULL;) {
        struct disk_path directory = disk_path(LAYOUT_LOGS_DIR "/%s", name);
        walk_directory(disk, directory.text, disk_path("%s/", directory.text).text, visit, context);
    }
    buffer_free(&logs);
}
