/* librdkafka 2.0 knows a topic only by its name. But every fetch names every partition, so while
 * fetches follow each other, a recreated topic causes an error: it is missing, or too short. After
 * an error or a pause, the last record that was read is read again, and must be the same. */
#include <inttypes.h>

#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

#define DOUBT_MAX_US (3 * SECOND_US)

/* Callers store it, so it must never change. */
uint64_t anchor_hash(const struct hr_kafka_sync_record *record)
{
    uint64_t hash = (uint64_t)record->time_ms;
    if (record->key != NULL)
        hash = checksum_seeded(record->key, record->key_size, hash);
    return record->value != NULL ? checksum_seeded(record->value, record->value_size, hash) : ~hash;
}

void anchor_note_same_log(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    partition->is_checking = false;
    partition->heard_us = sync->batch_taken_us;
    partition->interruptions = sync->batch.interruptions;
}

static void go_back(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    const struct hr_kafka_sync_position *position = &partition->position;
    uint64_t offset = position->has_anchor ? position->anchor_offset : position->offset;
    partition->is_checking = true;
    partition->stale_batch = sync->batch_number;
    if (rd_kafka_seek(partition->topic->handle, (int32_t)partition->view.id, (int64_t)offset, 0) !=
        RD_KAFKA_RESP_ERR_NO_ERROR)
        partition_retry(sync, partition, NULL);
}

/* One that has had no record can only go by the others of its topic, and waits for them a while. */
static bool neighbours_vouch(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    bool is_in_doubt = false;
    for (size_t id = 0; id < partition->topic->capacity; id++) {
        struct sync_partition *other = partition->topic->partitions[id];
        if (other == NULL || other == partition)
            continue;
        if (other->view.state == HR_KAFKA_SYNC_HALTED) {
            partition_halt(sync, partition, "so was partition %zu", id);
            return false;
        }
        if (other->view.state != HR_KAFKA_SYNC_READING || !other->position.has_anchor)
            continue;
        if (other->is_fetching && !other->is_checking &&
            other->interruptions != sync->batch.interruptions)
            go_back(sync, other);
        is_in_doubt |= !other->is_fetching || other->is_checking;
    }
    if (partition->doubted_since_us == 0)
        partition->doubted_since_us = sync->batch_taken_us;
    if (is_in_doubt && sync->batch_taken_us - partition->doubted_since_us < DOUBT_MAX_US) {
        go_back(sync, partition);
        return false;
    }
    partition->doubted_since_us = 0;
    return true;
}

bool anchor_trusts(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t offset,
                   uint64_t hash)
{
    /* One that is behind may be silent only because it waits for its turn. */
    bool was_unwatched =
        partition->interruptions != sync->batch.interruptions ||
        (partition->is_at_end && sync->batch_taken_us - partition->heard_us > SILENCE_US);
    if (!partition->position.has_anchor) {
        if ((was_unwatched || partition->is_checking) && !neighbours_vouch(sync, partition))
            return false;
    } else if (was_unwatched && !partition->is_checking &&
               (offset != partition->vouched_offset || hash != partition->vouched_hash)) {
        partition->vouched_offset = offset;
        partition->vouched_hash = hash;
        go_back(sync, partition);
        return false;
    }
    anchor_note_same_log(sync, partition);
    return true;
}

void anchor_check(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t offset,
                  uint64_t hash)
{
    const struct hr_kafka_sync_position *position = &partition->position;
    if (!position->has_anchor || offset < position->anchor_offset)
        return;
    if (offset > position->anchor_offset)
        partition_halt(sync, partition, "it has a record at offset %" PRIu64 ", which had none",
                       offset);
    else if (hash != position->anchor_hash)
        partition_halt(sync, partition, "it has another record at offset %" PRIu64, offset);
    else
        anchor_note_same_log(sync, partition);
}

void anchor_watch(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    uint64_t interruptions = 0;
    uint64_t replied_us = fetcher_replied_us(sync->fetcher, partition->leader, &interruptions);
    if (partition->is_checking)
        return;
    if (partition->interruptions == interruptions || !partition->position.has_anchor)
        partition->view.verified_us = MAX(partition->view.verified_us, replied_us);
    /* Interruptions may go on for long, and each check fetches a batch. */
    else if (partition->is_at_end &&
             clock_steady_us() - partition->heard_us >= sync->options.refresh_interval_us)
        go_back(sync, partition);
}
