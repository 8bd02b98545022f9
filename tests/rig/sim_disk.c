#include "rig/sim_disk.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"

enum { SECTOR_BYTES = 512, PAGE_BYTES = 4096 };

/* An unsynced write, or a truncation to `position` if it has no data. */
struct edit {
    uint64_t position;
    struct buffer data;
};

struct inode {
    struct inode *next;
    struct buffer current, durable;
    struct edit *edits;
    size_t edit_count, edit_capacity;
    struct buffer cold; /* a byte a page */
    int error;          /* of a sync_all, kept for the file's own sync */
};

struct entry {
    struct disk_path path;
    struct inode *inode;
};

struct names {
    struct entry *entries;
    size_t count, capacity;
};

/* An unsynced change of names: removes `from`, adds `to`, or both at once. */
struct move {
    struct disk_path from, to;
    struct inode *inode;
};

struct rule {
    unsigned calls, skip;
    const char *match;
    int errnum;
};

struct sim {
    struct disk disk;
    pthread_mutex_t lock;
    struct inode *inodes;
    struct names current, durable;
    struct move *moves;
    size_t move_count, move_capacity;
    bool dying, dead, shortens_writes;
    unsigned changes_left;
    struct rule failure, ignored;
    uint64_t capacity_bytes;
    struct sim_counts counts;
};

struct sim_file {
    struct disk_file file;
    struct inode *inode;
};

static _Thread_local bool is_at_work;

static void lock(struct sim *sim)
{
    pthread_mutex_lock(&sim->lock);
    is_at_work = true;
}

static void unlock(struct sim *sim)
{
    is_at_work = false;
    pthread_mutex_unlock(&sim->lock);
}

static void need(bool enough_memory)
{
    if (!enough_memory)
        abort();
}

static void resize(struct buffer *b, uint64_t size)
{
    if (size > b->size)
        buffer_put_zeros(b, size - b->size);
    need(!b->failed);
    b->size = size;
}

static void put_at(struct buffer *b, uint64_t position, const uint8_t *data, size_t size)
{
    resize(b, MAX(b->size, position + size));
    if (size > 0)
        memcpy(b->data + position, data, size);
}

static void copy(struct buffer *to, const struct buffer *from)
{
    to->size = 0;
    put_at(to, 0, from->data, from->size);
}

static void apply_edit(struct buffer *b, const struct edit *edit)
{
    if (edit->data.size == 0)
        resize(b, edit->position);
    else
        put_at(b, edit->position, edit->data.data, edit->data.size);
}

static void add_edit(struct inode *inode, struct edit edit)
{
    need(array_reserve(&inode->edits, &inode->edit_capacity, inode->edit_count + 1, sizeof edit));
    inode->edits[inode->edit_count++] = edit;
    apply_edit(&inode->current, &edit);
}

static void drop_edits(struct inode *inode)
{
    for (size_t i = 0; i < inode->edit_count; i++)
        buffer_free(&inode->edits[i].data);
    inode->edit_count = 0;
}

static void sync_inode(struct inode *inode)
{
    for (size_t i = 0; i < inode->edit_count; i++)
        apply_edit(&inode->durable, &inode->edits[i]);
    drop_edits(inode);
}

static struct entry *find(const struct names *names, const char *path)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->entries[i].path.text, path) == 0)
            return &names->entries[i];
    return NULL;
}

static void apply_move(struct names *names, const struct move *move)
{
    struct entry *entry = find(names, move->from.text);
    if (entry != NULL)
        *entry = names->entries[--names->count];
    if (move->to.text[0] == '\0')
        return;
    entry = find(names, move->to.text);
    if (entry == NULL) {
        need(array_reserve(&names->entries, &names->capacity, names->count + 1, sizeof *entry));
        entry = &names->entries[names->count++];
    }
    *entry = (struct entry){move->to, move->inode};
}

static void add_move(struct sim *sim, const char *from, const char *to, struct inode *inode)
{
    struct move move = {disk_path("%s", from), disk_path("%s", to), inode};
    need(array_reserve(&sim->moves, &sim->move_capacity, sim->move_count + 1, sizeof move));
    sim->moves[sim->move_count++] = move;
    apply_move(&sim->current, &move);
}

static struct disk_path parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? disk_path(".") : disk_path("%.*s", (int)(slash - path), path);
}

static bool is_dir(const struct names *names, const char *path)
{
    return strcmp(path, ".") == 0 || find(names, path) != NULL;
}

static uint64_t free_bytes(const struct sim *sim)
{
    uint64_t used = 0;
    for (size_t i = 0; i < sim->current.count; i++)
        used += sim->current.entries[i].inode->current.size;
    return sim->capacity_bytes - MIN(used, sim->capacity_bytes);
}

static bool matches(const struct rule *rule, enum sim_call call, const char *path)
{
    return (rule->calls & call) && strstr(path, rule->match) != NULL;
}

/* Takes the lock, which leave() gives back. Returns the error that the call is to have, or 0. */
static int enter(struct sim *sim, enum sim_call call, const char *path)
{
    lock(sim);
    if (sim->dying && (call & SIM_CHANGE) && sim->changes_left-- == 0)
        sim->dead = true;
    if (sim->dead)
        return -EIO;
    if (!matches(&sim->failure, call, path) || sim->failure.skip-- > 0)
        return 0;
    sim->failure.calls = 0;
    sim->counts.failures++;
    return -sim->failure.errnum;
}

static int leave(struct sim *sim, ssize_t result)
{
    unlock(sim);
    return (int)result;
}

static struct sim *sim_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct sim, disk);
}

static struct inode *inode_of(struct disk_file *file)
{
    return CONTAINER_OF(file, struct sim_file, file)->inode;
}

static int create(struct sim *sim, const char *path)
{
    if (!is_dir(&sim->current, parent_of(path).text))
        return -ENOENT;
    struct inode *inode = calloc(1, sizeof *inode);
    need(inode != NULL);
    *inode = (struct inode){.next = sim->inodes};
    sim->inodes = inode;
    add_move(sim, "", path, inode);
    return 0;
}

static int sim_open(struct disk *disk, const char *path, enum disk_mode mode,
                    struct disk_file **out)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, mode == DISK_EXISTING ? SIM_READ : SIM_NAME, path);
    if (result == 0 && find(&sim->current, path) == NULL)
        result = mode == DISK_EXISTING ? -ENOENT : create(sim, path);
    if (result < 0)
        return leave(sim, result);
    struct sim_file *file = calloc(1, sizeof *file);
    need(file != NULL);
    file->inode = find(&sim->current, path)->inode;
    if (mode == DISK_CREATE_EMPTY && file->inode->current.size > 0)
        add_edit(file->inode, (struct edit){0});
    sim->counts.open_files++;
    sim->counts.open_files_peak = MAX(sim->counts.open_files_peak, sim->counts.open_files);
    *out = &file->file;
    return leave(sim, 0);
}

static void sim_close(struct disk_file *file)
{
    struct sim *sim = sim_of(file->disk);
    lock(sim);
    sim->counts.open_files--;
    unlock(sim);
    free(CONTAINER_OF(file, struct sim_file, file));
}

static size_t cached_size(const struct inode *inode, uint64_t position, size_t size)
{
    for (uint64_t page = position / PAGE_BYTES;
         page < inode->cold.size && page * PAGE_BYTES < position + size; page++)
        if (inode->cold.data[page])
            return (size_t)(MAX(page * PAGE_BYTES, position) - position);
    return size;
}

static ssize_t read_some(struct disk_file *file, void *out, size_t size, uint64_t position,
                         bool may_block)
{
    struct sim *sim = sim_of(file->disk);
    struct inode *inode = inode_of(file);
    int result = enter(sim, SIM_READ, file->path.text);
    if (result < 0 || position >= inode->current.size)
        return leave(sim, result);
    size = (size_t)MIN(size, inode->current.size - position);
    if (!may_block)
        size = cached_size(inode, position, size);
    else if (cached_size(inode, position, size) < size) /* the worst read-ahead: all the rest */
        inode->cold.size = (size_t)(position / PAGE_BYTES);
    memcpy(out, inode->current.data + position, size);
    sim->counts.read_bytes += size;
    return leave(sim, (ssize_t)size);
}

static ssize_t sim_read(struct disk_file *file, void *out, size_t size, uint64_t position)
{
    return read_some(file, out, size, position, true);
}

static ssize_t sim_read_cached(struct disk_file *file, void *out, size_t size, uint64_t position)
{
    return read_some(file, out, size, position, false);
}

static bool sim_is_cached(struct disk_file *file, uint64_t position, size_t size)
{
    struct sim *sim = sim_of(file->disk);
    lock(sim);
    return leave(sim, cached_size(inode_of(file), position, size) == size);
}

static ssize_t sim_write(struct disk_file *file, const struct iovec *parts, int count,
                         uint64_t position)
{
    struct sim *sim = sim_of(file->disk);
    struct inode *inode = inode_of(file);
    int result = enter(sim, SIM_WRITE, file->path.text);
    if (sim->dead)
        return leave(sim, result);
    struct edit edit = {.position = position};
    for (int i = 0; i < count; i++)
        buffer_put(&edit.data, parts[i].iov_base, parts[i].iov_len);
    uint64_t limit = inode->current.size + free_bytes(sim);
    if (result < 0)
        edit.data.size = edit.data.size * 3 / 4;
    else if (sim->shortens_writes && edit.data.size > 100)
        edit.data.size = edit.data.size * 2 / 3;
    if (position + edit.data.size > limit)
        edit.data.size = (size_t)(MAX(limit, position) - position);
    ssize_t written = (ssize_t)edit.data.size;
    if (written > 0)
        add_edit(inode, edit);
    else
        buffer_free(&edit.data);
    return leave(sim, result < 0 ? result : written > 0 ? written : -ENOSPC);
}

static ssize_t sim_send(struct disk_file *file, int socket, uint64_t position, size_t size)
{
    uint8_t chunk[16 * 1024];
    ssize_t count = sim_read(file, chunk, MIN(size, sizeof chunk), position);
    if (count <= 0)
        return count;
    count = write(socket, chunk, (size_t)count);
    return count < 0 ? -errno : count;
}

static int64_t sim_size(struct disk_file *file)
{
    struct sim *sim = sim_of(file->disk);
    int result = enter(sim, SIM_READ, file->path.text);
    return leave(sim, result < 0 ? result : (ssize_t)inode_of(file)->current.size);
}

static int sim_truncate(struct disk_file *file, uint64_t size)
{
    struct sim *sim = sim_of(file->disk);
    int result = enter(sim, SIM_WRITE, file->path.text);
    if (result == 0)
        add_edit(inode_of(file), (struct edit){.position = size});
    return leave(sim, result);
}

/* Only when space is being counted, as the reserve would otherwise slow every test. */
static int sim_allocate(struct disk_file *file, uint64_t size)
{
    struct sim *sim = sim_of(file->disk);
    int result = enter(sim, SIM_READ, file->path.text);
    if (result == 0 && sim->capacity_bytes == SIM_CAPACITY_BYTES)
        result = -EOPNOTSUPP;
    return leave(sim, result == 0 && size > free_bytes(sim) ? -ENOSPC : result);
}

static int sim_sync(struct disk_file *file)
{
    struct sim *sim = sim_of(file->disk);
    struct inode *inode = inode_of(file);
    int result = enter(sim, SIM_SYNC, file->path.text);
    if (sim->dead)
        return leave(sim, result);
    sim->counts.syncs++;
    if (result < 0)
        drop_edits(inode);
    else if (!matches(&sim->ignored, SIM_SYNC, file->path.text))
        sync_inode(inode);
    result = result < 0 ? result : inode->error;
    inode->error = 0;
    return leave(sim, result);
}

static void sim_start_writeback(struct disk_file *file)
{
    (void)file;
}

static void sim_evict_range(struct disk_file *file, uint64_t position, size_t size)
{
    struct sim *sim = sim_of(file->disk);
    struct inode *inode = inode_of(file);
    lock(sim);
    size_t first = (position + PAGE_BYTES - 1) / PAGE_BYTES;
    size_t end = MIN(position + size, inode->current.size) / PAGE_BYTES;
    if (!sim->dead && first < end) {
        resize(&inode->cold, MAX(inode->cold.size, end));
        memset(inode->cold.data + first, 1, end - first);
    }
    unlock(sim);
}

static void sim_drop_cache(struct disk_file *file)
{
    struct sim *sim = sim_of(file->disk);
    struct inode *inode = inode_of(file);
    lock(sim);
    if (!sim->dead) {
        size_t size = inode->current.size;
        copy(&inode->current, &inode->durable);
        for (size_t i = 0; i < inode->edit_count; i++)
            apply_edit(&inode->current, &inode->edits[i]);
        resize(&inode->current, size);
        resize(&inode->cold, size / PAGE_BYTES + 1);
        memset(inode->cold.data, 1, inode->cold.size);
    }
    unlock(sim);
}

static int sim_make_dir(struct disk *disk, const char *path)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, SIM_NAME, path);
    if (result == 0)
        result = find(&sim->current, path) != NULL ? -EEXIST : create(sim, path);
    return leave(sim, result);
}

static int sim_list(struct disk *disk, const char *path, disk_visit *visit, void *context)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, SIM_READ, path);
    if (result == 0 && !is_dir(&sim->current, path))
        result = -ENOENT;
    for (size_t i = 0; result == 0 && i < sim->current.count; i++) {
        const char *child = sim->current.entries[i].path.text;
        const char *slash = strrchr(child, '/');
        if (strcmp(parent_of(child).text, path) == 0)
            need(visit(context, slash != NULL ? slash + 1 : child));
    }
    return leave(sim, result);
}

static int sim_rename(struct disk *disk, const char *from, const char *to)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, SIM_NAME, from);
    const struct entry *entry = find(&sim->current, from);
    if (result == 0 && entry != NULL)
        add_move(sim, from, to, entry->inode);
    return leave(sim, result == 0 && entry == NULL ? -ENOENT : result);
}

static int sim_remove(struct disk *disk, const char *path)
{
    return sim_rename(disk, path, "");
}

/* NULL for all of them. */
static void sync_moves(struct sim *sim, const char *dir)
{
    size_t kept = 0;
    for (size_t i = 0; i < sim->move_count; i++) {
        const struct move *move = &sim->moves[i];
        const char *path = move->to.text[0] != '\0' ? move->to.text : move->from.text;
        if (dir == NULL || strcmp(parent_of(path).text, dir) == 0)
            apply_move(&sim->durable, move);
        else
            sim->moves[kept++] = *move;
    }
    sim->move_count = kept;
}

static int sim_sync_dir(struct disk *disk, const char *path)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, SIM_SYNC_DIR, path);
    if (result == 0 && !is_dir(&sim->current, path))
        result = -ENOENT;
    if (result == 0 && !matches(&sim->ignored, SIM_SYNC_DIR, path))
        sync_moves(sim, path);
    return leave(sim, result);
}

static int sim_sync_all(struct disk *disk)
{
    struct sim *sim = sim_of(disk);
    int result = enter(sim, SIM_SYNC, "*");
    if (sim->dead || matches(&sim->ignored, SIM_SYNC, "*"))
        return leave(sim, result);
    sim->counts.syncs++;
    bool spoil_one = result < 0;
    for (struct inode *inode = sim->inodes; inode != NULL; inode = inode->next) {
        if (spoil_one && inode->edit_count > 0) {
            drop_edits(inode);
            inode->error = result;
            spoil_one = false;
        }
        sync_inode(inode);
    }
    sync_moves(sim, NULL);
    return leave(sim, result);
}

static int sim_space(struct disk *disk, struct disk_space *out)
{
    struct sim *sim = sim_of(disk);
    lock(sim);
    *out = (struct disk_space){free_bytes(sim), SIM_CAPACITY_BYTES};
    return leave(sim, 0);
}

static const struct disk_ops sim_ops = {
    .open = sim_open,
    .close = sim_close,
    .read = sim_read,
    .read_cached = sim_read_cached,
    .is_cached = sim_is_cached,
    .write = sim_write,
    .send = sim_send,
    .size = sim_size,
    .truncate = sim_truncate,
    .allocate = sim_allocate,
    .sync = sim_sync,
    .start_writeback = sim_start_writeback,
    .evict = sim_evict_range,
    .drop_cache = sim_drop_cache,
    .make_dir = sim_make_dir,
    .list = sim_list,
    .rename = sim_rename,
    .remove = sim_remove,
    .sync_dir = sim_sync_dir,
    .sync_all = sim_sync_all,
    .space = sim_space,
};

struct sim *sim_create(void)
{
    struct sim *sim = calloc(1, sizeof *sim);
    need(sim != NULL);
    sim->disk.ops = &sim_ops;
    sim->capacity_bytes = SIM_CAPACITY_BYTES;
    pthread_mutex_init(&sim->lock, NULL);
    return sim;
}

static void free_inode(struct inode *inode)
{
    drop_edits(inode);
    free(inode->edits);
    buffer_free(&inode->current);
    buffer_free(&inode->durable);
    buffer_free(&inode->cold);
    free(inode);
}

void sim_free(struct sim *sim)
{
    assert(sim->counts.open_files == 0);
    for (struct inode *next; sim->inodes != NULL; sim->inodes = next) {
        next = sim->inodes->next;
        free_inode(sim->inodes);
    }
    free(sim->current.entries);
    free(sim->durable.entries);
    free(sim->moves);
    pthread_mutex_destroy(&sim->lock);
    free(sim);
}

struct disk *sim_disk(struct sim *sim)
{
    return &sim->disk;
}

void sim_die_after(struct sim *sim, unsigned changes)
{
    lock(sim);
    sim->dying = true;
    sim->dead |= changes == 0;
    sim->changes_left = changes;
    unlock(sim);
}

bool sim_is_dead(struct sim *sim)
{
    lock(sim);
    return leave(sim, sim->dead);
}

void sim_revive(struct sim *sim)
{
    assert(sim->counts.open_files == 0);
    sim->dying = sim->dead = false;
    sim->failure.calls = 0;
}

/* Each sector, truncation and name survives with a chance of `keep` in 8. */
static void tear(struct inode *inode, struct dice *dice, unsigned keep)
{
    for (size_t i = 0; i < inode->edit_count; i++) {
        const struct edit *edit = &inode->edits[i];
        bool whole = dice_one_in(dice, 2);
        if ((whole || edit->data.size == 0) && dice_below(dice, 8) < keep)
            apply_edit(&inode->durable, edit);
        for (size_t at = 0, size = 0; !whole && at < edit->data.size; at += size) {
            size = MIN(SECTOR_BYTES - (edit->position + at) % SECTOR_BYTES, edit->data.size - at);
            if (dice_below(dice, 8) < keep)
                put_at(&inode->durable, edit->position + at, edit->data.data + at, size);
        }
        /* The size can reach the disk without the data, which then reads as anything. */
        uint64_t end = edit->position + edit->data.size;
        if (keep > 0 && end > inode->durable.size && dice_one_in(dice, 4)) {
            size_t from = inode->durable.size;
            resize(&inode->durable, end);
            memset(inode->durable.data + from, dice_one_in(dice, 2) ? 0 : 0xa5, end - from);
        }
    }
    drop_edits(inode);
    copy(&inode->current, &inode->durable);
    inode->error = 0;
}

static void reboot(struct sim *sim, struct dice *dice, unsigned keep)
{
    sim_revive(sim);
    for (size_t i = 0; i < sim->move_count; i++)
        if (dice_below(dice, 8) < keep)
            apply_move(&sim->durable, &sim->moves[i]);
    sim->move_count = 0;
    for (size_t i = 0; i < sim->durable.count;) {
        if (is_dir(&sim->durable, parent_of(sim->durable.entries[i].path.text).text)) {
            i++;
        } else {
            sim->durable.entries[i] = sim->durable.entries[--sim->durable.count];
            i = 0; /* it may have been a parent itself */
        }
    }
    sim->current.count = 0;
    for (size_t i = 0; i < sim->durable.count; i++) {
        const struct entry *entry = &sim->durable.entries[i];
        apply_move(&sim->current, &(struct move){.to = entry->path, .inode = entry->inode});
    }
    for (struct inode **link = &sim->inodes; *link != NULL;) {
        struct inode *inode = *link;
        bool named = false;
        for (size_t i = 0; i < sim->current.count; i++)
            named |= sim->current.entries[i].inode == inode;
        if (named) {
            tear(inode, dice, keep);
            link = &inode->next;
        } else {
            *link = inode->next;
            free_inode(inode);
        }
    }
    sim_evict(sim);
}

void sim_lose_power(struct sim *sim, struct dice *dice)
{
    static const unsigned chances[] = {0, 2, 4, 7, 7, 8};
    reboot(sim, dice, chances[dice_below(dice, ARRAY_LENGTH(chances))]);
}

void sim_lose_unsynced(struct sim *sim)
{
    reboot(sim, &(struct dice){0}, 0);
}

void sim_fail_once(struct sim *sim, unsigned calls, const char *match, unsigned skip, int errnum)
{
    lock(sim);
    sim->failure = (struct rule){calls, skip, match, errnum};
    unlock(sim);
}

void sim_ignore_syncs(struct sim *sim, unsigned calls, const char *match)
{
    lock(sim);
    sim->ignored = (struct rule){.calls = calls, .match = match};
    unlock(sim);
}

void sim_leave_free(struct sim *sim, uint64_t free)
{
    lock(sim);
    sim->capacity_bytes = SIM_CAPACITY_BYTES;
    if (free < free_bytes(sim))
        sim->capacity_bytes -= free_bytes(sim) - free;
    unlock(sim);
}

void sim_shorten_writes(struct sim *sim, bool shortens)
{
    lock(sim);
    sim->shortens_writes = shortens;
    unlock(sim);
}

bool sim_is_at_work(void)
{
    return is_at_work;
}

bool sim_holds(struct sim *sim, struct bytes text)
{
    bool is_found = false;
    lock(sim);
    for (const struct inode *inode = sim->inodes; inode != NULL && !is_found; inode = inode->next)
        is_found = inode->current.size > 0 &&
                   memmem(inode->current.data, inode->current.size, text.data, text.size) != NULL;
    return leave(sim, is_found);
}

void sim_evict(struct sim *sim)
{
    lock(sim);
    for (struct inode *inode = sim->inodes; inode != NULL; inode = inode->next) {
        resize(&inode->cold, inode->durable.size / PAGE_BYTES);
        if (inode->cold.size > 0)
            memset(inode->cold.data, 1, inode->cold.size);
    }
    unlock(sim);
}

void sim_flip(struct sim *sim, const char *path, uint64_t position)
{
    lock(sim);
    struct entry *entry = find(&sim->current, path);
    assert(entry != NULL && position < entry->inode->current.size);
    sync_inode(entry->inode);
    entry->inode->current.data[position] ^= 0x40;
    entry->inode->durable.data[position] ^= 0x40;
    unlock(sim);
}

struct sim_counts sim_counts(struct sim *sim)
{
    lock(sim);
    struct sim_counts counts = sim->counts;
    unlock(sim);
    return counts;
}

unsigned sim_count_paths(struct sim *sim, const char *match)
{
    unsigned count = 0;
    lock(sim);
    for (size_t i = 0; i < sim->current.count; i++)
        count += strstr(sim->current.entries[i].path.text, match) != NULL;
    unlock(sim);
    return count;
}
