/* librdkafka 2.0 knows a topic only by its name. But every fetch names every partition, so while
 * fetches follow each other, a recreated topic causes an error: it is missing, or too short. After
 * an error or a pause, the last record that was read is read again, and must be the same. */
#include <inttypes.h>

#include "base/clock.h"
#include "connect/kafka_sync/sync.h"

#define IDLE_CHECK_INTERVAL_US SECOND_US
#define DOUBT_MAX_US (3 * SECOND_US)

enum { WIDE_CHECKS_MAX = 16 };     /* at once, as one reply may then hold a batch for each */
enum { REFRESHES_PER_CHECK = 12 }; /* of an idle partition: a pause may be too short to notice */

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
    if (partition->position.has_anchor)
        partition->topic->verified_us = partition->view.verified_us = partition->heard_us;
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

/* Of the others of its topic that have an anchor: one that is halted, or else one that is verified,
 * or being checked, or fetching, or any. NULL if there is none. */
static struct sync_partition *best_witness(const struct hr_kafka_sync *sync,
                                           const struct sync_topic *topic, bool *out_is_verified)
{
    struct sync_partition *best = NULL;
    int best_rank = 0;
    for (size_t id = 0; id < topic->capacity; id++) {
        struct sync_partition *other = topic->partitions[id];
        if (other != NULL && other->view.state == HR_KAFKA_SYNC_HALTED)
            return other;
        if (other == NULL || other->view.state != HR_KAFKA_SYNC_READING ||
            !other->position.has_anchor)
            continue;
        bool is_verified = other->is_fetching && !other->is_checking &&
                           other->interruptions == sync->batch.interruptions;
        int rank = is_verified ? 4 : other->is_fetching ? 2 + other->is_checking : 1;
        if (rank > best_rank) {
            best = other;
            best_rank = rank;
            *out_is_verified = is_verified;
        }
    }
    return best;
}

/* One that has had no record can only go by the others of its topic, and waits for them a while. */
static bool neighbours_vouch(struct hr_kafka_sync *sync, struct sync_partition *partition)
{
    bool is_verified = false;
    struct sync_partition *witness = best_witness(sync, partition->topic, &is_verified);
    if (witness != NULL && witness->view.state == HR_KAFKA_SYNC_HALTED) {
        partition_halt(sync, partition, "so was partition %" PRIu32, witness->view.id);
        return false;
    }
    if (partition->doubted_since_us == 0)
        partition->doubted_since_us = sync->batch_taken_us;
    if (witness == NULL || is_verified ||
        sync->batch_taken_us - partition->doubted_since_us >= DOUBT_MAX_US) {
        partition->doubted_since_us = 0;
        return true;
    }
    if (witness->is_fetching && !witness->is_checking)
        go_back(sync, witness);
    go_back(sync, partition);
    return false;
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

/* Each check fetches a batch, and interruptions may go on for long. */
static bool is_due(const struct hr_kafka_sync *sync, const struct sync_partition *partition,
                   uint64_t interruptions)
{
    uint64_t refresh_us = sync->options.refresh_interval_us;
    uint64_t idle_us = clock_steady_us() - partition->heard_us;
    if (partition->interruptions != interruptions)
        return idle_us >= MIN(refresh_us, IDLE_CHECK_INTERVAL_US);
    return idle_us / REFRESHES_PER_CHECK >= refresh_us;
}

void anchors_watch(struct hr_kafka_sync *sync)
{
    LIST_EACH (link, &sync->partitions)
        PARTITION_OF(link)->topic->has_anchors = false;
    LIST_EACH (link, &sync->partitions)
        PARTITION_OF(link)->topic->has_anchors |= PARTITION_OF(link)->position.has_anchor;
    size_t left = fetcher_bytes(sync->fetcher) > FETCH_BYTES_MIN ? WIDE_CHECKS_MAX : SIZE_MAX;
    size_t place = 0, from = sync->check_from;
    sync->check_from = 0;
    LIST_EACH (link, &sync->partitions) {
        struct sync_partition *partition = PARTITION_OF(link);
        struct sync_topic *topic = partition->topic;
        bool has_turn = place++ >= from && left > 0;
        if (!partition->is_fetching || partition->is_checking)
            continue;
        uint64_t interruptions = 0;
        uint64_t replied_us = fetcher_replied_us(sync->fetcher, partition->leader, &interruptions);
        if (!partition->position.has_anchor) {
            partition->view.verified_us = topic->has_anchors ? topic->verified_us : replied_us;
        } else if (has_turn && partition->is_at_end &&
                   (atomic_exchange(&topic->wants_check, false) ||
                    is_due(sync, partition, interruptions))) {
            go_back(sync, partition);
            sync->check_from = --left == 0 ? place : 0;
        }
    }
}
