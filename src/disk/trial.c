#include "disk/trial.h"

#include <errno.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/map.h"

enum { PAGE_BYTES = 4096 };

struct page {
    uint64_t number;
    struct map_entry entry;
    uint8_t data[PAGE_BYTES];
};

/* A file's bytes: its own pages, over the start of a file of the base, over zeros. */
struct content {
    struct list link;
    struct disk_path origin;
    uint64_t origin_size, size;
    struct map pages;
};

/* A path that no longer means what it does on the base. */
struct name {
    struct disk_path path;
    struct map_entry entry;
    struct content *content; /* NULL if it was removed; a directory's is empty */
    struct list new_link;    /* if the base may not list it */
};

struct trial_disk {
    struct disk disk;
    struct disk *base;
    uint64_t bytes_left;
    struct map names;
    struct list new_names, contents;
};

struct trial_file {
    struct disk_file file;
    struct content *content;
    struct disk_file *origin; /* opened by the first read of it */
};

static struct trial_disk *trial_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct trial_disk, disk);
}

static struct trial_file *file_of(struct disk_file *file)
{
    return CONTAINER_OF(file, struct trial_file, file);
}

/* Names. */

/* A path has one spelling here, though callers write both "./x" and "x". */
static const char *plain(const char *path)
{
    return strncmp(path, "./", 2) == 0 ? path + 2 : path;
}

static struct name *find_name(const struct trial_disk *trial, const char *path)
{
    struct map_entry *entry = map_find(&trial->names, bytes_of_text(plain(path)));
    return entry != NULL ? CONTAINER_OF(entry, struct name, entry) : NULL;
}

static int set_name(struct trial_disk *trial, const char *path, struct content *content,
                    bool is_new)
{
    struct name *name = find_name(trial, path);
    if (name == NULL) {
        name = calloc(1, sizeof *name);
        if (name == NULL)
            return -ENOMEM;
        name->path = disk_path("%s", plain(path));
        list_init(&name->new_link);
        if (!map_add(&trial->names, &name->entry, bytes_of_text(name->path.text))) {
            free(name);
            return -ENOMEM;
        }
    }
    name->content = content;
    list_remove(&name->new_link);
    if (is_new)
        list_append(&trial->new_names, &name->new_link);
    return 0;
}

static int add_content(struct trial_disk *trial, const char *path, uint64_t origin_size,
                       bool is_new, struct content **out)
{
    *out = malloc(sizeof **out);
    if (*out == NULL)
        return -ENOMEM;
    **out = (struct content){
        .origin = disk_path("%s", path), .origin_size = origin_size, .size = origin_size};
    list_append(&trial->contents, &(*out)->link);
    return set_name(trial, path, *out, is_new);
}

static int open_origin(const struct trial_disk *trial, const char *path, struct disk_file **out)
{
    int result = trial->base->ops->open(trial->base, path, DISK_EXISTING, out);
    if (result == 0)
        **out = (struct disk_file){trial->base, disk_path("%s", path)};
    return result;
}

static int find_content(struct trial_disk *trial, const char *path, struct content **out)
{
    const struct name *name = find_name(trial, path);
    if (name != NULL) {
        *out = name->content;
        return *out != NULL ? 0 : -ENOENT;
    }
    struct disk_file *origin = NULL;
    int result = open_origin(trial, path, &origin);
    if (result < 0)
        return result;
    int64_t size = trial->base->ops->size(origin);
    disk_close(origin);
    return size < 0 ? (int)size : add_content(trial, path, (uint64_t)size, false, out);
}

static int find_or_add_content(struct trial_disk *trial, const char *path, struct content **out)
{
    int result = find_content(trial, path, out);
    return result == -ENOENT ? add_content(trial, path, 0, true, out) : result;
}

static bool visit_nothing(void *context, const char *entry)
{
    (void)context, (void)entry;
    return true;
}

static int trial_make_dir(struct disk *disk, const char *path)
{
    struct content *content = NULL;
    int result = disk->ops->list(disk, path, visit_nothing, NULL);
    return result == -ENOENT ? add_content(trial_of(disk), path, 0, true, &content) : result;
}

static int trial_rename(struct disk *disk, const char *from, const char *to)
{
    struct content *content = NULL;
    int result = find_content(trial_of(disk), from, &content);
    if (result == 0)
        result = set_name(trial_of(disk), to, content, true);
    return result == 0 ? set_name(trial_of(disk), from, NULL, false) : result;
}

static int trial_remove(struct disk *disk, const char *path)
{
    struct content *content = NULL;
    int result = find_content(trial_of(disk), path, &content);
    return result == 0 ? set_name(trial_of(disk), path, NULL, false) : result;
}

struct listing {
    const struct trial_disk *trial;
    const char *dir;
    disk_visit *visit;
    void *context;
};

static bool visit_unchanged(void *context, const char *entry)
{
    const struct listing *listing = context;
    const struct name *name =
        find_name(listing->trial, disk_path("%s/%s", listing->dir, entry).text);
    bool is_changed = name != NULL && (name->content == NULL || !list_is_empty(&name->new_link));
    return is_changed || listing->visit(listing->context, entry);
}

static int trial_list(struct disk *disk, const char *path, disk_visit *visit, void *context)
{
    struct trial_disk *trial = trial_of(disk);
    struct listing listing = {trial, path, visit, context};
    int result = trial->base->ops->list(trial->base, path, visit_unchanged, &listing);
    if (result == -ENOENT && find_name(trial, path) != NULL)
        result = 0;
    struct disk_path dir = disk_path("%s/", path);
    size_t length = strlen(plain(dir.text));
    LIST_EACH (link, &trial->new_names) {
        const char *text = CONTAINER_OF(link, struct name, new_link)->path.text;
        bool is_inside =
            strncmp(text, plain(dir.text), length) == 0 && strchr(text + length, '/') == NULL;
        if (result == 0 && is_inside && !visit(context, text + length))
            result = -ENOMEM;
    }
    return result;
}

/* Files. */

static struct page *find_page(const struct content *content, uint64_t number)
{
    struct map_entry *entry = map_find(&content->pages, MAP_KEY(number));
    return entry != NULL ? CONTAINER_OF(entry, struct page, entry) : NULL;
}

static int trial_truncate(struct disk_file *file, uint64_t size)
{
    struct content *content = file_of(file)->content;
    MAP_EACH (entry, &content->pages) {
        struct page *page = CONTAINER_OF(entry, struct page, entry);
        size_t kept = (size_t)MIN(size - MIN(size, page->number * PAGE_BYTES), PAGE_BYTES);
        memset(page->data + kept, 0, PAGE_BYTES - kept);
    }
    content->origin_size = MIN(content->origin_size, size);
    content->size = size;
    return 0;
}

static int trial_open(struct disk *disk, const char *path, enum disk_mode mode,
                      struct disk_file **out)
{
    struct content *content = NULL;
    int result = (mode == DISK_EXISTING ? find_content : find_or_add_content)(trial_of(disk), path,
                                                                              &content);
    if (result < 0)
        return result;
    struct trial_file *file = malloc(sizeof *file);
    if (file == NULL)
        return -ENOMEM;
    *file = (struct trial_file){.content = content};
    *out = &file->file;
    return mode == DISK_CREATE_EMPTY ? trial_truncate(*out, 0) : 0;
}

static void trial_close(struct disk_file *file)
{
    disk_close(file_of(file)->origin);
    free(file_of(file));
}

/* Of what lies under the file's own pages. */
static ssize_t read_below(struct trial_file *file, void *out, size_t size, uint64_t position)
{
    const struct content *content = file->content;
    if (position >= content->origin_size) {
        memset(out, 0, size);
        return (ssize_t)size;
    }
    const struct trial_disk *trial = trial_of(file->file.disk);
    int result = file->origin == NULL ? open_origin(trial, content->origin.text, &file->origin) : 0;
    if (result < 0)
        return result;
    return trial->base->ops->read(file->origin, out,
                                  (size_t)MIN(size, content->origin_size - position), position);
}

static ssize_t read_some(struct trial_file *file, uint8_t *out, size_t size, uint64_t position)
{
    size_t step = MIN(size, PAGE_BYTES - (size_t)(position % PAGE_BYTES));
    const struct page *page = find_page(file->content, position / PAGE_BYTES);
    if (page != NULL) {
        memcpy(out, page->data + position % PAGE_BYTES, step);
        return (ssize_t)step;
    }
    while (step < size && find_page(file->content, (position + step) / PAGE_BYTES) == NULL)
        step = MIN(size, step + PAGE_BYTES);
    return read_below(file, out, step, position);
}

static ssize_t trial_read(struct disk_file *file, void *out, size_t size, uint64_t position)
{
    uint64_t end = file_of(file)->content->size;
    size = (size_t)MIN(size, end - MIN(end, position));
    size_t done = 0;
    while (done < size) {
        ssize_t count =
            read_some(file_of(file), (uint8_t *)out + done, size - done, position + done);
        if (count <= 0)
            return done > 0 ? (ssize_t)done : count;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static int add_page(struct disk_file *file, uint64_t number, struct page **out)
{
    struct trial_disk *trial = trial_of(file->disk);
    if (trial->bytes_left < PAGE_BYTES)
        return -ENOSPC;
    struct page *page = calloc(1, sizeof *page);
    if (page == NULL)
        return -ENOMEM;
    page->number = number;
    size_t found = 0;
    int result = 0;
    if (disk_read(file, page->data, PAGE_BYTES, number * PAGE_BYTES, &found, NULL) != HR_OK)
        result = -EIO;
    else if (!map_add(&file_of(file)->content->pages, &page->entry, MAP_KEY(page->number)))
        result = -ENOMEM;
    if (result < 0) {
        free(page);
        return result;
    }
    trial->bytes_left -= PAGE_BYTES;
    *out = page;
    return 0;
}

/* Goes no further than the end of the first part, or of its first page. */
static ssize_t trial_write(struct disk_file *file, const struct iovec *parts, int count,
                           uint64_t position)
{
    for (; count > 1 && parts->iov_len == 0; count--)
        parts++;
    struct content *content = file_of(file)->content;
    struct page *page = find_page(content, position / PAGE_BYTES);
    int result = page == NULL ? add_page(file, position / PAGE_BYTES, &page) : 0;
    if (result < 0)
        return result;
    size_t size = MIN(parts->iov_len, PAGE_BYTES - (size_t)(position % PAGE_BYTES));
    memcpy(page->data + position % PAGE_BYTES, parts->iov_base, size);
    content->size = MAX(content->size, position + size);
    return (ssize_t)size;
}

static int64_t trial_size(struct disk_file *file)
{
    return (int64_t)file_of(file)->content->size;
}

/* What has no meaning here. */

static bool is_never_cached(struct disk_file *file, uint64_t position, size_t size)
{
    (void)file, (void)position, (void)size;
    return false;
}

static ssize_t cannot_send(struct disk_file *file, int socket, uint64_t position, size_t size)
{
    (void)file, (void)socket, (void)position, (void)size;
    return -EOPNOTSUPP;
}

static int cannot_allocate(struct disk_file *file, uint64_t size)
{
    (void)file, (void)size;
    return -EOPNOTSUPP;
}

static int cannot_tell_space(struct disk *disk, struct disk_space *out)
{
    (void)disk, (void)out;
    return -EOPNOTSUPP;
}

static int skip_sync(struct disk_file *file)
{
    (void)file;
    return 0;
}

static int skip_sync_dir(struct disk *disk, const char *path)
{
    (void)disk, (void)path;
    return 0;
}

static int skip_sync_all(struct disk *disk)
{
    (void)disk;
    return 0;
}

static void skip_hint(struct disk_file *file)
{
    (void)file;
}

static void skip_eviction(struct disk_file *file, uint64_t position, size_t size)
{
    (void)file, (void)position, (void)size;
}

static const struct disk_ops trial_ops = {
    .open = trial_open,
    .close = trial_close,
    .read = trial_read,
    .read_cached = trial_read,
    .is_cached = is_never_cached,
    .write = trial_write,
    .send = cannot_send,
    .size = trial_size,
    .truncate = trial_truncate,
    .allocate = cannot_allocate,
    .sync = skip_sync,
    .start_writeback = skip_hint,
    .evict = skip_eviction,
    .drop_cache = skip_hint,
    .make_dir = trial_make_dir,
    .list = trial_list,
    .rename = trial_rename,
    .remove = trial_remove,
    .sync_dir = skip_sync_dir,
    .sync_all = skip_sync_all,
    .space = cannot_tell_space,
};

enum hr_status disk_trial_open(struct disk *base, uint64_t bytes_max, struct disk **out,
                               struct hr_error *err)
{
    struct trial_disk *trial = malloc(sizeof *trial);
    if (trial == NULL)
        return error_no_memory(err);
    *trial = (struct trial_disk){.disk.ops = &trial_ops, .base = base, .bytes_left = bytes_max};
    list_init(&trial->new_names);
    list_init(&trial->contents);
    *out = &trial->disk;
    return HR_OK;
}

void disk_trial_close(struct disk *disk)
{
    if (disk == NULL)
        return;
    struct trial_disk *trial = trial_of(disk);
    for (struct map_entry *entry; (entry = map_shift(&trial->names)) != NULL;)
        free(CONTAINER_OF(entry, struct name, entry));
    for (struct list *link; (link = list_shift(&trial->contents)) != NULL;) {
        struct content *content = CONTAINER_OF(link, struct content, link);
        for (struct map_entry *entry; (entry = map_shift(&content->pages)) != NULL;)
            free(CONTAINER_OF(entry, struct page, entry));
        free(content);
    }
    free(trial);
}
