#include "log/producers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"

/* How far the clock may have been set back since a producer read it. */
#define CLOCK_SLACK_US (2 * SECOND_US)

/* Its last batch. */
struct producer {
    struct map_entry entry;
    uint64_t id;
    uint32_t epoch, sequence;
    uint64_t base_offset, append_time_us;
};

static struct producer *producer_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct producer, entry) : NULL;
}

enum hr_status producers_judge(const struct producers *producers, const struct envelope *batch,
                               uint64_t not_before_us, uint64_t *out_offset, struct hr_error *err)
{
    *out_offset = UINT64_MAX;
    const struct producer *last =
        producer_of(map_find(&producers->by_id, MAP_KEY(batch->producer_id)));
    if (last != NULL && batch->producer_sequence == last->sequence) {
        *out_offset = last->base_offset;
        return HR_OK;
    }
    if (last != NULL && batch->producer_sequence < last->sequence)
        return error_set(err, HR_OUT_OF_SEQUENCE,
                         "this producer's batch %" PRIu32 " has come after its batch %" PRIu32,
                         batch->producer_sequence, last->sequence);
    bool may_be_forgotten = not_before_us != 0 && producers->forgotten_us != 0 &&
                            not_before_us <= producers->forgotten_us + CLOCK_SLACK_US &&
                            (last == NULL || last->append_time_us <= producers->forgotten_us);
    if (may_be_forgotten)
        return error_set(err, HR_OUTCOME_UNKNOWN,
                         "the partition no longer knows whether it has stored this batch");
    return HR_OK;
}

void producers_doubt(struct producers *producers, uint64_t time_us)
{
    producers->forgotten_us = MAX(producers->forgotten_us, time_us);
}

static void forget(struct producers *producers, struct producer *producer)
{
    producers_doubt(producers, producer->append_time_us);
    map_remove(&producers->by_id, &producer->entry);
    free(producer);
}

void producers_note(struct producers *producers, const struct envelope *batch)
{
    struct producer *producer =
        producer_of(map_find(&producers->by_id, MAP_KEY(batch->producer_id)));
    if (producer == NULL && map_count(&producers->by_id) >= PRODUCERS_MAX)
        forget(producers, producer_of(map_first(&producers->by_id)));
    bool is_newest = producer != NULL && map_next(&producer->entry) == NULL;
    if (producer == NULL)
        producer = calloc(1, sizeof *producer);
    else if (!is_newest)
        map_remove(&producers->by_id, &producer->entry);
    if (producer != NULL)
        *producer =
            (struct producer){producer->entry,          batch->producer_id, batch->producer_epoch,
                              batch->producer_sequence, batch->base_offset, batch->append_time_us};
    if (producer == NULL ||
        (!is_newest && !map_add(&producers->by_id, &producer->entry, MAP_KEY(producer->id)))) {
        producers_doubt(producers, batch->append_time_us);
        free(producer);
    }
}

void producers_expire(struct producers *producers, uint64_t now_us)
{
    for (struct producer *oldest; (oldest = producer_of(map_first(&producers->by_id))) != NULL &&
                                  oldest->append_time_us + PRODUCER_EXPIRY_US < now_us;)
        forget(producers, oldest);
}

void producers_forget_from(struct producers *producers, uint64_t offset)
{
    for (struct map_entry *entry = map_first(&producers->by_id); entry != NULL;) {
        struct producer *producer = producer_of(entry);
        entry = map_next(entry);
        if (producer->base_offset >= offset)
            forget(producers, producer);
    }
}

bool producers_is_empty(const struct producers *producers)
{
    return map_count(&producers->by_id) == 0 && producers->forgotten_us == 0;
}

void producers_encode(const struct producers *producers, struct buffer *out)
{
    buffer_put_u64(out, producers->forgotten_us);
    MAP_EACH (entry, &producers->by_id) {
        const struct producer *producer = producer_of(entry);
        buffer_put_u64(out, producer->id);
        buffer_put_u32(out, producer->epoch);
        buffer_put_u32(out, producer->sequence);
        buffer_put_u64(out, producer->base_offset);
        buffer_put_u64(out, producer->append_time_us);
    }
}

void producers_decode(struct producers *producers, struct reader *encoded)
{
    producers->forgotten_us = reader_u64(encoded);
    while (reader_has_more(encoded)) {
        struct envelope batch = {.producer_id = reader_u64(encoded)};
        batch.producer_epoch = reader_u32(encoded);
        batch.producer_sequence = reader_u32(encoded);
        batch.base_offset = reader_u64(encoded);
        batch.append_time_us = reader_u64(encoded);
        producers_note(producers, &batch);
    }
}

void producers_free(struct producers *producers)
{
    for (struct map_entry *entry; (entry = map_shift(&producers->by_id)) != NULL;)
        free(producer_of(entry));
    producers->forgotten_us = 0;
}
