/* Cuts. Each names an offset in every partition of a barrier group's topics, and holds no effect
 * without its cause. That offset is the next to read: what lies below it is inside the cut.
 * headrace.h has the rules that all functions share, and consumer.h the ways to read by cuts.
 *
 * Results are copies, and go to hr_info_free(). */
#ifndef HEADRACE_CUTS_H
#define HEADRACE_CUTS_H

#include <headrace/admin.h>
#include <headrace/messages.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_cut_partition_info {
    const struct hr_cut_partition_info *next;
    uint32_t id;
    uint64_t offset;
};

struct hr_cut_topic_info {
    const struct hr_cut_topic_info *next;
    const char *kafka_name; /* as it was at the cut */
    const char *stream,
        *name;                /* as they are now; empty if it is gone, and from a cache or reader */
    uint32_t partition_count; /* without those that are missing */
    const struct hr_cut_partition_info *partitions;
};

struct hr_cut_missing_info {
    const struct hr_cut_missing_info *next;
    const char *kafka_name;
    uint32_t partition;
};

enum hr_cut_consumer_kind {
    HR_CUT_CONSUMER_BY_ID = 1,
    HR_CUT_CONSUMER_BY_NAME = 2,
    HR_CUT_IGGY_GROUP = 3,
    HR_CUT_KAFKA_GROUP = 4,
};

/* One stored offset, as it was at the cut. */
struct hr_cut_consumer_info {
    const struct hr_cut_consumer_info *next;
    const struct hr_cut_topic_info *topic;
    uint32_t partition;
    uint32_t kind;    /* an enum hr_cut_consumer_kind, or one of a later release */
    uint32_t id;      /* of a consumer by id, or an Iggy group */
    const char *name; /* empty if it has none */
    uint64_t offset;  /* the next to read, whatever the kind */
};

struct hr_cut_info {
    const struct hr_cut_info *next;
    const char *group;
    int64_t epoch;                      /* from 1 on, and never reused */
    int64_t triggered_ms, completed_ms; /* since 1970 */
    bool is_complete;
    uint32_t topic_count, missing_count, consumer_count;
    const struct hr_cut_topic_info *topics;
    const struct hr_cut_missing_info *missing;
    const struct hr_cut_consumer_info *consumers; /* from hr_cut_list() alone, if asked for */
};

/* Barrier groups.
 *
 * These functions wait for the server, and any thread may call them. Without HR_FEATURE_CUTS each
 * gives HR_UNSUPPORTED. All but hr_cut_locate() take the right to manage servers. */

struct hr_barrier_topic_info {
    const struct hr_barrier_topic_info *next;
    const char *stream, *name; /* empty if it has been deleted */
    const char *kafka_name;
};

struct hr_barrier_info {
    const struct hr_barrier_info *next;
    const char *name;
    uint64_t interval_us; /* 0 for none */
    uint32_t retained_cuts;
    bool pin;
    int64_t last_epoch, last_complete_epoch; /* 0 for none */
    uint32_t cut_count;                      /* that it holds now, with the partial ones */
    uint32_t topic_count;
    const struct hr_barrier_topic_info *topics;
};

struct hr_barrier_options {
    size_t struct_size;
    bool pin;               /* retention and compaction spare what its retained cuts need */
    uint32_t retained_cuts; /* up to 100, which is the default */
    uint64_t interval_us;   /* from a second to 365 days; by default cuts are only triggered */
};

/* Creates a group of 1 to 100 topics, or replaces its definition and keeps its cuts. Each topic
 * needs a Kafka name, and the group's name has no colon; else HR_INVALID_BARRIER. `out` may be
 * NULL. */
HR_API enum hr_status hr_barrier_define(struct hr_client *client, const char *group,
                                        const struct hr_topic_ref *topics, size_t topic_count,
                                        const struct hr_barrier_options *options,
                                        const struct hr_barrier_info **out, struct hr_error *err);

/* With its cuts. */
HR_API enum hr_status hr_barrier_delete(struct hr_client *client, const char *group,
                                        struct hr_error *err);

/* With NULL for `group`, all of them in the order of their names, which may be none. */
HR_API enum hr_status hr_barrier_describe(struct hr_client *client, const char *group,
                                          const struct hr_barrier_info **out, struct hr_error *err);

/* Takes a cut, and returns once it is durably published. A partial one is a success too, so look at
 * `is_complete`. */
HR_API enum hr_status hr_barrier_trigger(struct hr_client *client, const char *group,
                                         const struct hr_cut_info **out, struct hr_error *err);

struct hr_cut_list_options {
    size_t struct_size;
    bool with_consumers;
    uint32_t count;     /* at most this many; by default all */
    int64_t from_epoch; /* inclusive */
};

/* The retained cuts, partial ones too, oldest first. */
HR_API enum hr_status hr_cut_list(struct hr_client *client, const char *group,
                                  const struct hr_cut_list_options *options,
                                  const struct hr_cut_info **out, struct hr_error *err);

#define HR_LATEST_CUT 0

struct hr_cut_ref {
    const char *group;
    int64_t epoch; /* or HR_LATEST_CUT, for the newest complete one */
};

static inline struct hr_cut_ref hr_cut_by_epoch(const char *group, int64_t epoch)
{
    struct hr_cut_ref ref = {group, epoch};
    return ref;
}

struct hr_located_partition_info {
    const struct hr_located_partition_info *next;
    uint32_t id;
    uint64_t offset;       /* 0 if the partition was added after the cut */
    uint64_t start_offset; /* now: if that is higher, some of what followed the cut is gone */
};

struct hr_cut_location_info {
    int64_t epoch;
    uint32_t partition_count; /* all that the topic has now, by id */
    const struct hr_located_partition_info *partitions;
};

/* Where a cut lies in one topic, under whatever name that had then. It takes only the right to poll
 * the topic. HR_CUT_NOT_FOUND if there is no such cut, or no longer. HR_CUT_UNUSABLE if it is
 * partial or lacks the topic, or the topic has been purged or created again since. */
HR_API enum hr_status hr_cut_locate(struct hr_client *client, struct hr_cut_ref cut,
                                    struct hr_topic_ref topic,
                                    const struct hr_cut_location_info **out, struct hr_error *err);

/* The cache: the complete cuts among the records of a state topic that it has been fed. It does no
 * I/O and never waits, so an event loop can drive it: for each partition, fetch from
 * hr_cut_cache_position() and feed it the records, until the position stays where it was.
 *
 * One thread at a time. */
struct hr_cut_cache;

#define HR_BARRIER_STATE_STREAM "kafka"
#define HR_BARRIER_STATE_TOPIC "__barrier_state"

HR_API enum hr_status hr_cut_cache_create(struct hr_cut_cache **out, struct hr_error *err);
HR_API void hr_cut_cache_free(struct hr_cut_cache *cache);

/* A record as Kafka's clients see it. A null key or value is NULL. */
struct hr_cut_record {
    size_t struct_size;
    uint32_t partition;
    uint64_t offset;
    const void *key;
    size_t key_size;
    const void *value;
    size_t value_size;
};

/* A cut that is partial, or whose value is null or empty, is forgotten. Records of other kinds,
 * without a key, or below the partition's position are skipped. One that breaks the layout gives
 * HR_BARRIER_FORMAT. After a failure the position is unchanged: feed no later record. */
HR_API enum hr_status hr_cut_cache_feed(struct hr_cut_cache *cache,
                                        const struct hr_cut_record *record, struct hr_error *err);

/* The same for a record that was polled, whose key and value it unpacks. */
HR_API enum hr_status hr_cut_cache_feed_message(struct hr_cut_cache *cache,
                                                const struct hr_polled_message *message,
                                                struct hr_error *err);

/* The offset after the last record that it has taken from the partition, or 0. */
HR_API uint64_t hr_cut_cache_position(const struct hr_cut_cache *cache, uint32_t partition);

/* The newest cut; those above `epoch`, oldest first, and so all for -1; and the one of `epoch`.
 * Where there is none, they succeed and give NULL. */
HR_API enum hr_status hr_cut_cache_latest(const struct hr_cut_cache *cache, const char *group,
                                          const struct hr_cut_info **out, struct hr_error *err);
HR_API enum hr_status hr_cut_cache_after(const struct hr_cut_cache *cache, const char *group,
                                         int64_t epoch, const struct hr_cut_info **out,
                                         struct hr_error *err);
HR_API enum hr_status hr_cut_cache_at(const struct hr_cut_cache *cache, const char *group,
                                      int64_t epoch, const struct hr_cut_info **out,
                                      struct hr_error *err);

/* The reader: a cache that catches up with its topic before each answer. It joins no group and
 * stores no offset. It begins at offset 0 and goes on where it stopped, so a topic that has been
 * created again needs a new reader.
 *
 * One thread at a time. */
struct hr_cut_reader;

/* How a reader gets at its topic. These run on the thread that asked the reader, and may wait.
 * `err` is never NULL, and a failure reaches the reader's caller as it is. */
struct hr_cut_fetcher {
    size_t struct_size;
    void *context;

    /* Their ids are those below the count. */
    enum hr_status (*count_partitions)(void *context, struct hr_topic_ref topic, uint32_t *out,
                                       struct hr_error *err);

    /* Feeds `cache` the next records from `offset` on, in order: at least one, unless there is
     * none. If that fails, it returns that status at once. */
    enum hr_status (*fetch)(void *context, struct hr_topic_ref topic, uint32_t partition,
                            uint64_t offset, struct hr_cut_cache *cache, struct hr_error *err);
};

/* Fetches nothing yet. NULL for `topic` means kafka/__barrier_state, which exists from the first
 * definition of a group on. The fetcher's context must outlive the reader. */
HR_API enum hr_status hr_cut_reader_create(const struct hr_cut_fetcher *fetcher,
                                           const struct hr_topic_ref *topic,
                                           struct hr_cut_reader **out, struct hr_error *err);

/* With a fetcher that polls through `client`, and needs only the right to poll the topic. Once the
 * client is closed the reader fails, and must still be freed. */
HR_API enum hr_status hr_cut_reader_over_client(struct hr_client *client,
                                                const struct hr_topic_ref *topic,
                                                struct hr_cut_reader **out, struct hr_error *err);

/* Not in a callback, if it is over a client. */
HR_API void hr_cut_reader_free(struct hr_cut_reader *reader);

/* As those of the cache. A record that breaks the layout fails them for every group, each time. */
HR_API enum hr_status hr_cut_reader_latest(struct hr_cut_reader *reader, const char *group,
                                           const struct hr_cut_info **out, struct hr_error *err);
HR_API enum hr_status hr_cut_reader_after(struct hr_cut_reader *reader, const char *group,
                                          int64_t epoch, const struct hr_cut_info **out,
                                          struct hr_error *err);
HR_API enum hr_status hr_cut_reader_at(struct hr_cut_reader *reader, const char *group,
                                       int64_t epoch, const struct hr_cut_info **out,
                                       struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
