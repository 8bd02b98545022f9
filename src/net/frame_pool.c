#include "net/frame_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"

enum {
    GRAIN = 64 * KIB, /* a multiple of every page size; lets frames of similar size share blocks */
    WASTE_FACTOR_MAX = 4,
    TRIM_INTERVAL_US = 2 * SECOND_US,
};

struct frame_pool {
    struct timer *timer;
    bool timer_running;

    pthread_mutex_t lock; /* guards what follows */
    struct list idle;     /* most recently used last */
    size_t counted;
    size_t blocks_out;
    bool closed;
};

static void block_destroy(struct frame_block *block)
{
    if (block->capacity > 0)
        munmap(block->data, block->capacity);
    free(block);
}

static void destroy_blocks(struct list *blocks)
{
    for (struct list *link; (link = list_shift(blocks)) != NULL;)
        block_destroy(CONTAINER_OF(link, struct frame_block, link));
}

static void pool_destroy(struct frame_pool *pool)
{
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void *map_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *grow_pages(void *data, size_t size, size_t new_size)
{
#ifdef __SANITIZE_THREAD__
    /* TSan does not see mremap(), and takes another loop's reuse of the addresses for a race. */
    void *grown = map_pages(new_size);
    if (grown != MAP_FAILED) {
        memcpy(grown, data, size);
        munmap(data, size);
    }
    return grown;
#else
    return mremap(data, size, new_size, MREMAP_MAYMOVE);
#endif
}

bool frame_block_grow(struct frame_block *block, size_t capacity)
{
    capacity = (capacity + GRAIN - 1) / GRAIN * GRAIN;
    void *data = block->capacity == 0 ? map_pages(capacity)
                                      : grow_pages(block->data, block->capacity, capacity);
    if (data == MAP_FAILED)
        return false;
    block->data = data;
    block->capacity = capacity;
    return true;
}

size_t frame_pool_trim(struct frame_pool *pool)
{
    struct list doomed;
    list_init(&doomed);
    pthread_mutex_lock(&pool->lock);
    for (struct list *link = pool->idle.next, *next; link != &pool->idle; link = next) {
        next = link->next;
        struct frame_block *block = CONTAINER_OF(link, struct frame_block, link);
        if (block->stale) {
            pool->counted -= block->counted;
            list_remove(link);
            list_append(&doomed, link);
        }
        block->stale = true;
    }
    size_t counted = pool->counted;
    pool->timer_running = counted > 0 || pool->blocks_out > 0;
    pthread_mutex_unlock(&pool->lock);
    destroy_blocks(&doomed);
    if (!pool->timer_running)
        timer_stop(pool->timer);
    return counted;
}

static void on_timer(void *context)
{
    frame_pool_trim(context);
}

enum hr_status frame_pool_open(struct loop *loop, struct frame_pool **out, struct hr_error *err)
{
    struct frame_pool *pool = calloc(1, sizeof *pool);
    if (pool == NULL)
        return error_no_memory(err);
    enum hr_status status = timer_open(loop, on_timer, pool, &pool->timer, err);
    if (status != HR_OK) {
        free(pool);
        return status;
    }
    pthread_mutex_init(&pool->lock, NULL);
    list_init(&pool->idle);
    *out = pool;
    return HR_OK;
}

void frame_pool_close(struct frame_pool *pool)
{
    if (pool == NULL)
        return;
    timer_close(pool->timer);
    pthread_mutex_lock(&pool->lock);
    destroy_blocks(&pool->idle);
    pool->closed = true;
    bool unused = pool->blocks_out == 0;
    pthread_mutex_unlock(&pool->lock);
    if (unused)
        pool_destroy(pool);
}

/* The most recently used block that fits, as it may still be in the processor's cache; else the
 * largest that is too small. */
static struct frame_block *choose(struct frame_pool *pool, size_t size)
{
    struct frame_block *smaller = NULL;
    for (struct list *link = pool->idle.previous; link != &pool->idle; link = link->previous) {
        struct frame_block *block = CONTAINER_OF(link, struct frame_block, link);
        if (block->capacity >= size) {
            if (block->capacity / WASTE_FACTOR_MAX <= size)
                return block;
        } else if (smaller == NULL || block->capacity > smaller->capacity) {
            smaller = block;
        }
    }
    return smaller;
}

struct frame_block *frame_pool_take(struct frame_pool *pool, size_t size)
{
    if (!pool->timer_running)
        timer_start(pool->timer, TRIM_INTERVAL_US, TRIM_INTERVAL_US);
    pool->timer_running = true;

    pthread_mutex_lock(&pool->lock);
    struct frame_block *block = choose(pool, size);
    if (block != NULL)
        list_remove(&block->link);
    else
        block = calloc(1, sizeof *block);
    if (block != NULL) {
        block->pool = pool;
        pool->blocks_out++;
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

static void give_back(struct frame_block *block)
{
    struct frame_pool *pool = block->pool;
    pthread_mutex_lock(&pool->lock);
    pool->blocks_out--;
    pool->counted -= block->counted;
    bool keep = !pool->closed && block->capacity > 0 &&
                block->capacity <= FRAME_POOL_BYTES_MAX - pool->counted;
    if (keep) {
        block->counted = block->capacity;
        block->stale = false;
        pool->counted += block->counted;
        list_append(&pool->idle, &block->link);
    }
    bool last = pool->closed && pool->blocks_out == 0;
    pthread_mutex_unlock(&pool->lock);
    if (!keep)
        block_destroy(block);
    if (last)
        pool_destroy(pool);
}

void frame_free(struct frame *frame)
{
    if (frame->block != NULL)
        give_back(frame->block);
    else
        free(frame->data);
    *frame = (struct frame){0};
}
