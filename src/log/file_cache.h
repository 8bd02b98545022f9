/* Bounds the open segment files: opening one more closes the one that has been idle longest.
 *
 * Thread: any. A file may be closed with unsynced data. Linux keeps a writeback error until some
 * descriptor has reported it, so a sync after reopening still fails. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "disk/disk.h"

struct file_cache {
    pthread_mutex_t lock;
    struct disk *disk;
    struct list idle;
    size_t open_count, open_max;
};

struct cached_file {
    struct list idle_link;
    struct disk_file *file; /* stays put between acquire and release */
    unsigned users;
    struct disk_path path;
};

void file_cache_init(struct file_cache *cache, struct disk *disk, size_t open_max);
void file_cache_destroy(struct file_cache *cache);

void cached_file_init(struct cached_file *entry, struct disk_path path);

/* Hold the file only for the length of an operation: files in use cannot be closed. */
MUST_USE enum hr_status file_cache_acquire(struct file_cache *cache, struct cached_file *entry,
                                           enum disk_mode mode, struct hr_error *err);
void file_cache_release(struct file_cache *cache, struct cached_file *entry);

/* Closes an entry that has no users. */
void file_cache_forget(struct file_cache *cache, struct cached_file *entry);
