/* Under heavy writes, a log hands back the page cache of what lies far behind its end.
 *
 * The next writes then reuse those pages. Left alone, the kernel first takes all free memory, which
 * a virtual machine has to fault in from its host, and then evicts other programs' pages. */
#include "base/clock.h"
#include "log/internal.h"

enum {
    /* The kernel keeps a folio that a range covers only in part, and none is larger than this. */
    GRAIN_BYTES = 2 * MIB,
    LAGGING_READER_US = 10 * SECOND_US, /* for which one read speaks for its reader */
};

void log_note_read(struct log *log, const struct segment *segment, uint32_t position)
{
    uint64_t kept_bytes = log->eviction.kept_bytes;
    uint64_t lag_max =
        (kept_bytes > 0 ? kept_bytes : log->store->config.limits.cached_bytes_max) / 2;
    uint64_t lag = segment->end.position - position;
    for (size_t i = log->segment_count;
         lag <= lag_max && i-- > 0 && log->segments[i]->base > segment->base;)
        lag += log->segments[i]->end.position;
    if (lag > lag_max)
        log->eviction.resume_us = clock_steady_us() + LAGGING_READER_US;
}

/* The place in a segment that lies `distance` before the log's end, or else its start or end. */
static uint32_t place_at(const struct segment *segment, uint64_t bytes_after, uint64_t distance)
{
    uint32_t end = segment->recorded.mark.position;
    if (distance <= bytes_after)
        return end;
    uint64_t place = end - MIN(end, distance - bytes_after);
    return (uint32_t)(place - place % GRAIN_BYTES);
}

static void distrust_below(struct segment *segment, uint32_t position)
{
    pthread_mutex_lock(&segment->log->lock);
    trust_withdraw_below(&segment->trust, position);
    pthread_mutex_unlock(&segment->log->lock);
}

static void evict(struct segment *segment, uint32_t from, uint32_t to)
{
    struct disk_file *file = NULL;
    if (from >= to || segment_open_file(segment, &file, NULL) != HR_OK)
        return;
    distrust_below(segment, to);
    file->disk->ops->evict(file, from, to - from);
    distrust_below(segment, to); /* what a reader has verified meanwhile may be gone too */
    segment_close_file(segment);
    segment->evicted_position = to;
}

void log_evict_behind(struct log *log, uint64_t kept_bytes, uint64_t fresh_bytes)
{
    pthread_mutex_lock(&log->lock);
    log->eviction.kept_bytes = kept_bytes;
    size_t count = clock_steady_us() >= log->eviction.resume_us ? log->segment_count : 0;
    pthread_mutex_unlock(&log->lock);

    /* About as much as has been written, so that a burst does not empty the cache of a quiet day.
     */
    uint64_t reach = kept_bytes + 2 * fresh_bytes + GRAIN_BYTES;
    for (uint64_t after = 0; count > 0 && after < reach;) {
        struct segment *segment = log_segment_at(log, --count);
        evict(segment, MAX(segment->evicted_position, place_at(segment, after, reach)),
              place_at(segment, after, kept_bytes));
        after += segment->recorded.mark.position;
    }
}
