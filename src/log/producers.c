#include "log/producers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"

/* How far the clock may have been set back since a producer read it. */
#define CLOCK_SLACK_US (2 * SECOND_US)

enum { KAFKA_BATCHES_KEPT = 5 };

#define KAFKA_SEQUENCE_MASK UINT32_C(0x7fffffff)

struct known_batch {
    uint32_t sequence, span;
    uint64_t base_offset;
};

struct producer {
    struct map_entry entry;
    uint64_t id;
    uint64_t append_time_us; /* of its last batch */
    uint32_t epoch;
    bool may_skip;
    uint8_t batch_count;                            /* 0 if only room has been made for it */
    struct known_batch batches[KAFKA_BATCHES_KEPT]; /* the newest first */
};

static struct producer *producer_of(struct map_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct producer, entry) : NULL;
}

static bool counts_records(const struct envelope *batch)
{
    return batch->encoding == BODY_KAFKA ||
           (batch->producer_id & PRODUCER_OF_SESSION) == PRODUCER_OF_IGGY_0_10;
}

/* How far `sequence` lies beyond the one that is due after a batch. Kafka's wrap around. */
static uint32_t gap_after(uint32_t batch_sequence, uint32_t span, uint32_t sequence)
{
    return (sequence - batch_sequence - span) & KAFKA_SEQUENCE_MASK;
}

bool producers_is_next(const struct envelope *previous, const struct envelope *batch)
{
    return counts_records(batch) && batch->producer_epoch == previous->producer_epoch &&
           gap_after(previous->producer_sequence, previous->offset_span,
                     batch->producer_sequence) == 0;
}

/* One of Kafka's that is unknown may begin anywhere, as it may have been forgotten. Iggy's know to
 * begin a new epoch. */
static enum hr_status judge_records(const struct producer *known, const struct envelope *batch,
                                    uint64_t *out_offset, struct hr_error *err)
{
    if (known == NULL && batch->encoding != BODY_KAFKA && batch->producer_sequence != 0)
        return error_set(err, HR_UNKNOWN_PRODUCER, "the partition does not know this producer");
    if (known == NULL)
        return HR_OK;
    if (batch->producer_epoch < known->epoch)
        return error_set(err, HR_FENCED, "the producer's epoch has moved on to %" PRIu32,
                         known->epoch);
    bool is_same_epoch = batch->producer_epoch == known->epoch;
    for (size_t i = 0; is_same_epoch && i < known->batch_count; i++) {
        if (known->batches[i].sequence == batch->producer_sequence &&
            known->batches[i].span == batch->offset_span) {
            *out_offset = known->batches[i].base_offset;
            return HR_OK;
        }
    }
    const struct known_batch *last = &known->batches[0];
    uint32_t gap = is_same_epoch ? gap_after(last->sequence, last->span, batch->producer_sequence)
                                 : batch->producer_sequence;
    if (gap == 0 || (known->may_skip && gap <= KAFKA_SEQUENCE_MASK / 2))
        return HR_OK;
    return error_set(err, HR_OUT_OF_SEQUENCE, "the producer's sequence %" PRIu32 " is not the next",
                     batch->producer_sequence);
}

static const struct producer *find(const struct producers *producers, uint64_t id)
{
    const struct producer *producer = producer_of(map_find(&producers->by_id, MAP_KEY(id)));
    return producer != NULL && producer->batch_count > 0 ? producer : NULL;
}

static struct refusal *refusal_of(struct producers *producers, const struct envelope *batch)
{
    for (size_t i = 0; i < MIN(producers->refusals.count, (unsigned)PRODUCERS_REFUSALS_MAX); i++) {
        struct refusal *refusal = &producers->refusals.latest[i];
        if (refusal->id == batch->producer_id && refusal->epoch == batch->producer_epoch)
            return refusal;
    }
    return NULL;
}

void producers_note_refusal(struct producers *producers, const struct envelope *batch)
{
    const struct producer *known = find(producers, batch->producer_id);
    bool may_skip = known == NULL || known->may_skip;
    if (counts_records(batch) && may_skip && refusal_of(producers, batch) == NULL)
        producers->refusals.latest[producers->refusals.count++ % PRODUCERS_REFUSALS_MAX] =
            (struct refusal){batch->producer_id, batch->producer_epoch, batch->producer_sequence};
}

/* For a batch that is otherwise in order. */
static enum hr_status judge_by_refusal(struct producers *producers, const struct envelope *batch,
                                       bool is_new, struct hr_error *err)
{
    struct refusal *refusal = refusal_of(producers, batch);
    if (refusal == NULL)
        return HR_OK;
    uint32_t gap = gap_after(refusal->sequence, 0, batch->producer_sequence);
    if (gap == 0)
        refusal->id = 0;
    else if (is_new && gap <= KAFKA_SEQUENCE_MASK / 2)
        return error_set(err, HR_OUT_OF_SEQUENCE,
                         "the producer's sequence %" PRIu32 " was refused, and must come first",
                         refusal->sequence);
    return HR_OK;
}

enum hr_status producers_judge(struct producers *producers, const struct envelope *batch,
                               uint64_t not_before_us, uint64_t *out_offset, struct hr_error *err)
{
    *out_offset = UINT64_MAX;
    const struct producer *known = find(producers, batch->producer_id);
    if (counts_records(batch)) {
        enum hr_status status = judge_records(known, batch, out_offset, err);
        return status == HR_OK ? judge_by_refusal(producers, batch, *out_offset == UINT64_MAX, err)
                               : status;
    }
    if (known != NULL && batch->producer_sequence == known->batches[0].sequence) {
        *out_offset = known->batches[0].base_offset;
        return HR_OK;
    }
    if (known != NULL && batch->producer_sequence < known->batches[0].sequence)
        return error_set(err, HR_OUT_OF_SEQUENCE,
                         "this producer's batch %" PRIu32 " has come after its batch %" PRIu32,
                         batch->producer_sequence, known->batches[0].sequence);
    bool may_be_forgotten = not_before_us != 0 && producers->forgotten_us != 0 &&
                            not_before_us <= producers->forgotten_us + CLOCK_SLACK_US &&
                            (known == NULL || known->append_time_us <= producers->forgotten_us);
    if (may_be_forgotten)
        return error_set(err, HR_OUTCOME_UNKNOWN,
                         "the partition no longer knows whether it has stored this batch");
    return HR_OK;
}

void producers_allow_gaps(struct producers *producers)
{
    MAP_EACH (entry, &producers->by_id)
        producer_of(entry)->may_skip = true;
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

static void remember(struct producer *producer, const struct envelope *batch)
{
    size_t kept = counts_records(batch) && batch->producer_epoch == producer->epoch
                      ? MIN(producer->batch_count, KAFKA_BATCHES_KEPT - 1U)
                      : 0;
    memmove(producer->batches + 1, producer->batches, kept * sizeof *producer->batches);
    producer->batches[0] =
        (struct known_batch){batch->producer_sequence, batch->offset_span, batch->base_offset};
    producer->batch_count = (uint8_t)(kept + 1);
    producer->epoch = batch->producer_epoch;
    producer->append_time_us = batch->append_time_us;
    producer->may_skip = false;
}

/* Finds or adds it, as the last to be forgotten. NULL if out of memory. */
static struct producer *touch(struct producers *producers, uint64_t id)
{
    struct producer *producer = producer_of(map_find(&producers->by_id, MAP_KEY(id)));
    if (producer != NULL) {
        map_move_to_end(&producers->by_id, &producer->entry);
        return producer;
    }
    producer = calloc(1, sizeof *producer);
    if (producer == NULL)
        return NULL;
    producer->id = id;
    if (!map_add(&producers->by_id, &producer->entry, MAP_KEY(producer->id))) {
        free(producer);
        return NULL;
    }
    if (map_count(&producers->by_id) > PRODUCERS_MAX)
        forget(producers, producer_of(map_first(&producers->by_id)));
    return producer;
}

bool producers_make_room(struct producers *producers, uint64_t id)
{
    return touch(producers, id) != NULL;
}

bool producers_note(struct producers *producers, const struct envelope *batch)
{
    struct producer *producer = touch(producers, batch->producer_id);
    if (producer != NULL)
        remember(producer, batch);
    return producer != NULL;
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
        if (producer->batches[0].base_offset >= offset)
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
        for (size_t i = producer->batch_count; i-- > 0;) {
            buffer_put_u64(out, producer->id);
            buffer_put_u32(out, producer->epoch);
            buffer_put_u32(out, producer->batches[i].sequence);
            buffer_put_u32(out, producer->batches[i].span);
            buffer_put_u64(out, producer->batches[i].base_offset);
            buffer_put_u64(out, producer->append_time_us);
        }
    }
    buffer_put_u64(out, 0); /* which is no producer's id */
}

bool producers_decode(struct producers *producers, struct reader *encoded)
{
    producers->forgotten_us = reader_u64(encoded);
    while (reader_has_more(encoded)) {
        /* As if each were Kafka's, which keeps all the batches that were written of a producer. */
        struct envelope batch = {.encoding = BODY_KAFKA, .producer_id = reader_u64(encoded)};
        if (batch.producer_id == 0)
            break;
        batch.producer_epoch = reader_u32(encoded);
        batch.producer_sequence = reader_u32(encoded);
        batch.offset_span = reader_u32(encoded);
        batch.base_offset = reader_u64(encoded);
        batch.append_time_us = reader_u64(encoded);
        if (!producers_note(producers, &batch))
            return false;
    }
    return true;
}

void producers_free(struct producers *producers)
{
    for (struct map_entry *entry; (entry = map_shift(&producers->by_id)) != NULL;)
        free(producer_of(entry));
    producers->forgotten_us = 0;
}
