/* The state of a sync, shared by the files of the library.
 *
 * The polling thread owns all of it. Other threads may find a partition under `lock`, and use the
 * fields that say so; the polling thread therefore takes it to add or remove one. No callback is
 * made under it. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "base/map.h"
#include "connect/kafka_sync/fetcher.h"
#include "connect/kafka_sync/topic_filter.h"

enum request { REQUEST_NONE, REQUEST_RESTART, REQUEST_DROP };

struct sync_partition {
    struct hr_kafka_sync_partition view;
    struct sync_topic *topic;
    struct list link;
    int32_t leader;
    bool is_kept; /* by the refresh in progress */

    struct hr_kafka_sync_position position; /* unless it is waiting */
    bool is_fetching;
    uint64_t retry_at_us, retry_delay_us;
    uint64_t short_since_us; /* when its end was first seen below the position, or 0 */
    bool has_fault;

    /* While it is fetching. */
    uint64_t stale_batch;   /* the one that was taken before it last began or went back */
    bool is_checking;       /* what comes next is the anchor, if that is still there */
    bool is_at_end;         /* and nothing has come since */
    uint64_t heard_us;      /* when it was last known to be the same log, */
    uint64_t interruptions; /* and the fetcher's count then */
    /* What came before the anchor was last checked, and is therefore of the same log. */
    uint64_t vouched_offset, vouched_hash;
    uint64_t doubted_since_us; /* without an anchor, while those of its topic are checked; or 0 */

    /* Under the lock. */
    struct hr_kafka_sync_partition listed;
    uint64_t marked, committed; /* the offset to go on at, or 0 */
    _Atomic(enum request) request;
};

struct sync_topic {
    struct map_entry entry;
    rd_kafka_topic_t *handle;           /* the fetcher's, or NULL */
    struct sync_partition **partitions; /* by id; NULL for those of others */
    size_t capacity, count;
    uint64_t sampled_by;  /* the last measurement that saw what its data is like, or 0 */
    uint64_t verified_us; /* by any of its anchors */
    bool has_anchors;
    atomic_bool wants_check;
    char name[];
};

struct hr_kafka_sync {
    struct hr_kafka_sync_options options; /* its texts are the caller's, and gone */
    struct kafka_access access;
    struct topic_filter filter;
    rd_kafka_t *control; /* for questions, which would wait behind a fetch */
    struct fetcher *fetcher;
    uint64_t measurement, measured_since_us; /* of how far replies inflate; numbered from 1 */
    int32_t broker_id;
    char cluster_id[KAFKA_CLUSTER_ID_CAPACITY];
    int wake_fd;
    atomic_bool is_stopped, has_requests;

    pthread_mutex_t lock;
    struct map topics;
    struct list partitions;

    uint64_t refresh_at_us, start_at_us, upkeep_at_us, commit_at_us;
    size_t check_from; /* the place in `partitions` where anchors_watch() left off */
    bool has_fault;
    bool needs_narrow_fetches; /* for a backlog of unknown data */

    struct fetched batch;
    size_t batch_next;
    uint64_t batch_number, batch_taken_us;
    struct hr_kafka_sync_header *headers;
    size_t header_capacity;

    rd_kafka_queue_t *commit_results; /* NULL without a group */
    size_t commits_in_flight;
};

#define PARTITION_OF(link_) CONTAINER_OF(link_, struct sync_partition, link)

/* assignment.c: which partitions are ours. */

struct sync_partition *assignment_find(const struct hr_kafka_sync *sync, const char *topic,
                                       uint32_t id);

/* Only a lack of memory fails it. */
MUST_USE enum hr_status assignment_refresh(struct hr_kafka_sync *sync, struct hr_error *err);
void assignment_serve_requests(struct hr_kafka_sync *sync);
void assignment_free(struct hr_kafka_sync *sync);

/* starts.c: from having a partition to fetching it, and back. */

/* Starts those that are due, and sets `start_at_us`. */
void starts_serve(struct hr_kafka_sync *sync);

/* It keeps its position, and starts again at `retry_at_us`. */
void partition_stop(struct hr_kafka_sync *sync, struct sync_partition *partition);

/* Stops it for a growing time. `error` may be NULL. */
void partition_retry(struct hr_kafka_sync *sync, struct sync_partition *partition,
                     const struct hr_error *error);
void partition_halt(struct hr_kafka_sync *sync, struct sync_partition *partition,
                    const char *format, ...) PRINTF_LIKE(3);
void partition_advance(struct hr_kafka_sync *sync, struct sync_partition *partition,
                       uint64_t offset);
void partition_publish(struct hr_kafka_sync *sync, struct sync_partition *partition);

/* anchors.c: telling a recreated topic from the one that was being read. */

uint64_t anchor_hash(const struct hr_kafka_sync_record *record);

/* Whether a record that has come, or an end with a hash of 0, is surely of the log that we were
 * reading. If not, it comes again once that has been checked. */
bool anchor_trusts(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t offset,
                   uint64_t hash);

/* For a record below the position. */
void anchor_check(struct hr_kafka_sync *sync, struct sync_partition *partition, uint64_t offset,
                  uint64_t hash);
void anchor_note_same_log(struct hr_kafka_sync *sync, struct sync_partition *partition);

/* Now and then checks idle partitions: a new log may be just as long, and send nothing. */
void anchors_watch(struct hr_kafka_sync *sync);

/* delivery.c: from the fetcher to the caller. */

/* Hands over the rest of one reply. `out_any` says whether there was anything. */
MUST_USE enum hr_status delivery_serve(struct hr_kafka_sync *sync, bool *out_any,
                                       struct hr_error *err);
void delivery_discard(struct hr_kafka_sync *sync);

/* commits.c: marks, on their way to the group. */

/* Without waiting. */
void commits_serve(struct hr_kafka_sync *sync);
MUST_USE enum hr_status commits_flush(struct hr_kafka_sync *sync, struct hr_error *err);
