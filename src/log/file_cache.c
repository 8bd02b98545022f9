#include "log/file_cache.h"

#include <assert.h>

void file_cache_init(struct file_cache *cache, struct disk *disk, size_t open_max)
{
    *cache = (struct file_cache){.disk = disk, .open_max = open_max};
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->idle);
}

void file_cache_destroy(struct file_cache *cache)
{
    assert(cache->open_count == 0);
    pthread_mutex_destroy(&cache->lock);
}

void cached_file_init(struct cached_file *entry, struct disk_path path)
{
    *entry = (struct cached_file){.path = path};
    list_init(&entry->idle_link);
}

/* Needs the lock. The caller closes the result after unlocking. */
static struct disk_file *detach(struct file_cache *cache, struct cached_file *entry)
{
    struct disk_file *file = entry->file;
    entry->file = NULL;
    list_remove(&entry->idle_link);
    cache->open_count -= file != NULL;
    return file;
}

static struct disk_file *evict_surplus(struct file_cache *cache)
{
    if (cache->open_count <= cache->open_max || list_is_empty(&cache->idle))
        return NULL;
    return detach(cache, CONTAINER_OF(cache->idle.next, struct cached_file, idle_link));
}

enum hr_status file_cache_acquire(struct file_cache *cache, struct cached_file *entry,
                                  enum disk_mode mode, struct hr_error *err)
{
    pthread_mutex_lock(&cache->lock);
    entry->users++;
    list_remove(&entry->idle_link);
    if (entry->file != NULL) {
        pthread_mutex_unlock(&cache->lock);
        return HR_OK;
    }
    cache->open_count++;
    struct disk_file *evicted = evict_surplus(cache);
    pthread_mutex_unlock(&cache->lock);

    disk_close(evicted);
    struct disk_file *opened = NULL;
    enum hr_status status = disk_open(cache->disk, entry->path.text, mode, &opened, err);

    pthread_mutex_lock(&cache->lock);
    bool keep = status == HR_OK && entry->file == NULL; /* another thread may have been quicker */
    if (keep)
        entry->file = opened;
    else
        cache->open_count--;
    pthread_mutex_unlock(&cache->lock);
    if (!keep)
        disk_close(opened);
    if (status != HR_OK)
        file_cache_release(cache, entry);
    return status;
}

void file_cache_release(struct file_cache *cache, struct cached_file *entry)
{
    pthread_mutex_lock(&cache->lock);
    if (--entry->users == 0 && entry->file != NULL)
        list_append(&cache->idle, &entry->idle_link);
    struct disk_file *evicted = evict_surplus(cache);
    pthread_mutex_unlock(&cache->lock);
    disk_close(evicted);
}

void file_cache_forget(struct file_cache *cache, struct cached_file *entry)
{
    pthread_mutex_lock(&cache->lock);
    assert(entry->users == 0);
    struct disk_file *file = detach(cache, entry);
    pthread_mutex_unlock(&cache->lock);
    disk_close(file);
}
