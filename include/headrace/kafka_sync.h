/* libheadrace-kafka-sync: reads the partitions that one Kafka broker leads, or all of a cluster's,
 * and follows them as topics come and leaders move. It needs neither a Headrace server nor
 * libheadrace, but keeps the rules at the top of headrace.h.
 *
 * One thread at a time calls hr_kafka_sync_poll() or hr_kafka_sync_run(), which make every callback
 * but `log`. What a callback is given lasts until it returns. It may call the functions that say
 * "any thread". Only committed records are read, so offsets have holes. */
#ifndef HEADRACE_KAFKA_SYNC_H
#define HEADRACE_KAFKA_SYNC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <headrace/status.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_kafka_sync;

enum hr_kafka_sync_state {
    HR_KAFKA_SYNC_WAITING = 0, /* for its start position */
    HR_KAFKA_SYNC_READING = 1, /* or trying to */
    HR_KAFKA_SYNC_HALTED = 2,  /* it was recreated */
};

struct hr_kafka_sync_partition {
    const struct hr_kafka_sync_partition *next; /* in a list */
    const char *topic;
    uint32_t id;
    uint32_t topic_partitions; /* how many its topic has, on all brokers */
    enum hr_kafka_sync_state state;
    uint64_t position;                 /* the next offset to hand over */
    uint64_t start_offset, end_offset; /* at Kafka, as last heard */
    /* Up to when it is known not to have been recreated, by CLOCK_MONOTONIC; or 0. */
    uint64_t verified_us;
    void *context; /* from `start` */
};

#define HR_KAFKA_SYNC_OLDEST UINT64_MAX
#define HR_KAFKA_SYNC_COMMITTED (UINT64_MAX - 1) /* by `group`; failing that, the oldest */

/* Where to go on. The anchor stands for the last record before `offset`. It is read again at each
 * start and after each interruption, and another record in its place shows a recreated topic. */
struct hr_kafka_sync_position {
    uint64_t offset;
    bool has_anchor;
    uint64_t anchor_offset, anchor_hash;
};

/* Here and in a record, NULL is null, which differs from empty. */
struct hr_kafka_sync_header {
    const char *name;
    const void *value;
    size_t value_size;
};

struct hr_kafka_sync_record {
    uint64_t offset;
    int64_t time_ms; /* since 1970, or -1 */
    const void *key, *value;
    size_t key_size, value_size;
    const struct hr_kafka_sync_header *headers;
    size_t header_count;
    const struct hr_kafka_sync_position *after; /* to store with it, and give to `start` */
};

enum hr_kafka_sync_level {
    HR_KAFKA_SYNC_DEBUG = 0,
    HR_KAFKA_SYNC_INFO = 1,
    HR_KAFKA_SYNC_WARNING = 2,
    HR_KAFKA_SYNC_ERROR = 3,
};

/* Only `broker` and `record` are required. Lists of text end with NULL. */
struct hr_kafka_sync_options {
    size_t struct_size;
    const char *broker; /* HOST:PORT; with either of the next two, several between commas */
    /* The HOST:PORT under which the cluster lists our broker. By default that is the broker with an
     * address of this machine and the port of `broker`. */
    const char *advertised_address;
    bool all; /* read every partition, whoever leads it */

    /* Globs of whole names, with * ? [a-z] and {a,b}. Without `include` every topic is included,
     * and `exclude` wins. A name that begins with __ needs an include that begins so too. */
    const char *const *include, *const *exclude;

    const char *const *properties; /* librdkafka's, each as KEY=VALUE */
    const char *group;             /* the consumer group that marks are committed to */
    uint64_t refresh_interval_us;  /* of the metadata; 5 seconds by default */
    uint64_t timeout_us;           /* of each question to Kafka; 5 seconds by default */

    void *context; /* for the callbacks */

    /* In order within each partition. False makes the poll return HR_CANCELLED, and the next poll
     * offers the same record again. */
    bool (*record)(void *context, const struct hr_kafka_sync_partition *partition,
                   const struct hr_kafka_sync_record *record);

    /* The position has moved without a record: over transaction markers, aborted records or a gap,
     * or to an oldest offset above 0. */
    void (*progress)(void *context, const struct hr_kafka_sync_partition *partition,
                     const struct hr_kafka_sync_position *position);

    /* Either list may be empty. Nothing more comes from the removed, whose marks are committed when
     * this has returned; and nothing has yet come from the added. */
    void (*changed)(void *context, const struct hr_kafka_sync_partition *added,
                    const struct hr_kafka_sync_partition *removed);

    /* May change `position`, which comes as HR_KAFKA_SYNC_COMMITTED, and set the partition's own
     * context. False means not now: it is asked again, at growing intervals. */
    bool (*start)(void *context, const struct hr_kafka_sync_partition *partition,
                  struct hr_kafka_sync_position *position, void **partition_context);

    /* One more filter, asked at each refresh. */
    bool (*accepts)(void *context, const char *topic);

    /* Kafka removed the offsets from `first` to below `end` before they were read. Reading goes on.
     */
    void (*gap)(void *context, const struct hr_kafka_sync_partition *partition, uint64_t first,
                uint64_t end);

    /* It is no longer the log that the position belongs to: its topic was recreated, or it lost its
     * tail. It is halted until it is restarted, dropped or removed. */
    void (*recreated)(void *context, const struct hr_kafka_sync_partition *partition,
                      const char *evidence);

    /* A partition cannot be read for now, or with NULL the cluster cannot be reached. The library
     * keeps trying, and calls this with a NULL `error` once it has succeeded. */
    void (*fault)(void *context, const struct hr_kafka_sync_partition *partition,
                  const struct hr_error *error);

    /* On any thread, also several at once. No line holds the value of a secret property. */
    void (*log)(void *context, enum hr_kafka_sync_level level, const char *line);
};

/* Checks the options, reaches Kafka and finds our broker. It gives HR_INVALID_ARGUMENT for a wrong
 * option or property, and HR_NOT_FOUND, with the cluster's brokers, if none of them is ours. */
HR_API enum hr_status hr_kafka_sync_open(const struct hr_kafka_sync_options *options,
                                         struct hr_kafka_sync **out, struct hr_error *err);

/* Commits what was marked, and frees the sync even if that fails. It makes no callback but `log`.
 * No other thread may be using it. Accepts NULL. */
HR_API enum hr_status hr_kafka_sync_close(struct hr_kafka_sync *sync, struct hr_error *err);

/* Hands over what has come, or waits up to `wait_us` for it; a question to Kafka that is due may
 * take longer. Gives HR_CANCELLED after a stop. Faults of Kafka's do not make it fail. */
HR_API enum hr_status hr_kafka_sync_poll(struct hr_kafka_sync *sync, uint64_t wait_us,
                                         struct hr_error *err);

/* Polls until a stop, which gives HR_OK, or a failure. */
HR_API enum hr_status hr_kafka_sync_run(struct hr_kafka_sync *sync, struct hr_error *err);

/* For good. Any thread, and a signal handler. */
HR_API void hr_kafka_sync_stop(struct hr_kafka_sync *sync);

/* Says that `offset` and all before it are done with. The offset after it is committed to `group`
 * within about a second, and nothing else ever is. This and the next two give HR_NOT_FOUND for a
 * partition that is not ours. Any thread. */
HR_API enum hr_status hr_kafka_sync_mark(struct hr_kafka_sync *sync, const char *topic,
                                         uint32_t partition, uint64_t offset, struct hr_error *err);

/* Forgets the partition's position, and finds its start anew. Any thread; from a callback, it takes
 * effect before the next record. */
HR_API enum hr_status hr_kafka_sync_restart(struct hr_kafka_sync *sync, const char *topic,
                                            uint32_t partition, struct hr_error *err);

/* The same, but it removes the partition, and adds it again only if fresh metadata says so. */
HR_API enum hr_status hr_kafka_sync_drop(struct hr_kafka_sync *sync, const char *topic,
                                         uint32_t partition, struct hr_error *err);

/* Has an anchor of the topic read again soon, which moves a partition's `verified_us` on or halts
 * it. While it is idle, that otherwise happens every twelfth refresh. Any thread. */
HR_API void hr_kafka_sync_verify(struct hr_kafka_sync *sync, const char *topic);

/* Our partitions, with those of a topic together; NULL if there are none. Their offsets may be a
 * tenth of a second old. Any thread. */
HR_API enum hr_status hr_kafka_sync_list(struct hr_kafka_sync *sync,
                                         const struct hr_kafka_sync_partition **out,
                                         struct hr_error *err);
HR_API void hr_kafka_sync_list_free(const struct hr_kafka_sync_partition *list);

/* Our broker's id, or -1 with `all`. Any thread. */
HR_API int32_t hr_kafka_sync_broker_id(const struct hr_kafka_sync *sync);

/* As of the last refresh; empty if Kafka names none. For the polling thread, until it polls again.
 */
HR_API const char *hr_kafka_sync_cluster_id(const struct hr_kafka_sync *sync);

#ifdef __cplusplus
}
#endif

#endif
