/* The producer: it creates its topic, batches, chooses partitions and retries. Any number of
 * threads may use one at once. headrace.h has the rules that all functions share.
 *
 * The partition of a request is chosen before its first attempt, and every attempt carries the same
 * producer id and sequence number. So Headrace stores one copy, whatever becomes of the connection
 * or the server in between. Iggy's own server does not check them, and may store a retry again. */
#ifndef HEADRACE_PRODUCER_H
#define HEADRACE_PRODUCER_H

#include <headrace/admin.h>
#include <headrace/messages.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_producer;

enum hr_producer_mode {
    /* A send returns once its messages are stored. Sends that overlap have no order. */
    HR_PRODUCER_DIRECT = 0,
    /* A send returns once its messages are queued. They are lost if the process ends before a
     * flush or a shutdown has returned. */
    HR_PRODUCER_BACKGROUND = 1,
};

enum hr_sharding {
    HR_SHARDING_ORDERED = 0, /* a topic has one shard, so each partition keeps the order of sends */
    HR_SHARDING_BALANCED = 1, /* sends take the shards in turn, and keep no order */
};

/* What a send does when the buffer has no room for it. */
enum hr_backpressure {
    HR_BACKPRESSURE_BLOCK = 0,   /* waits, behind those that came first */
    HR_BACKPRESSURE_TIMEOUT = 1, /* the same, and then gives HR_BUFFER_TIMEOUT */
    HR_BACKPRESSURE_FAIL = 2,    /* gives HR_BUFFER_FULL */
};

/* Messages that a background producer has given up on. */
struct hr_failure {
    const struct hr_failure *next;
    struct hr_topic_ref topic;
    struct hr_error error;
    bool is_uncertain;          /* an attempt got no answer, so they may be stored after all */
    struct hr_polled *messages; /* read them with hr_polled_next(); they have no offsets */
};

/* What became of the messages of a send, or of all sends up to a flush or a shutdown. */
struct hr_report {
    const struct hr_error *error; /* the first cause, or NULL if nothing failed */
    uint64_t failed_count;
    uint64_t uncertain_count; /* of those */

    /* Of a direct send: its first `committed_count` messages are stored, where the receipts say.
     * The next `uncertain_count` may be, and the rest are not. */
    uint64_t committed_count;
    const struct hr_receipt *receipts;
    size_t receipt_count;

    /* Of a flush or a shutdown, oldest first. Beyond 32 MiB, or `max_buffer_size` if that is more,
     * failed messages are only counted. */
    const struct hr_failure *failures;
};

/* Any thread. */
HR_API void hr_report_free(struct hr_report *report);

/* On the runtime's thread. `failure` lasts until it returns. */
typedef void hr_failure_callback(void *context, const struct hr_failure *failure);

struct hr_producer_options {
    size_t struct_size;
    enum hr_producer_mode mode;
    const struct hr_send_options *partitioning; /* balanced by default */

    bool no_create_stream, no_create_topic;
    const struct hr_topic_options *topic_options; /* for a topic that it creates */

    /* Every error is retried: the first time at once, and then at this interval. Waiting for a lost
     * connection takes no retry, and ends in HR_NOT_CONNECTED after the client's request timeout.
     */
    uint64_t retries;           /* 3 by default; HR_ZERO; HR_UNLIMITED */
    uint64_t retry_interval_us; /* a second by default; HR_ZERO */

    /* Direct: the most messages in one request; 1000 by default; HR_UNLIMITED.
     * Background: a shard is flushed at this many sends; 1000 by default; HR_UNLIMITED. */
    uint64_t batch_length;
    /* Direct: a send waits until this long after the last request; no time by default.
     * Background: a shard is flushed this long after its first send; 1 ms by default; HR_ZERO. */
    uint64_t linger_us;

    /* The rest is for the background. A send costs 64 bytes a message, its payloads and headers,
     * and for the stream and the topic 2 bytes and the name, or 6 for an id. */
    uint64_t batch_size;      /* a shard is flushed at this cost; 1 MiB by default; HR_UNLIMITED */
    uint64_t max_buffer_size; /* the cost of all that is unsent; 32 MiB by default; HR_UNLIMITED */
    uint64_t shards;          /* each has one request in flight at a time; 1 by default */
    uint64_t max_in_flight;   /* requests of all shards together; 1 by default; HR_UNLIMITED */
    enum hr_sharding sharding;
    enum hr_backpressure backpressure;
    uint64_t backpressure_timeout_us; /* for HR_BACKPRESSURE_TIMEOUT; 0 is no time */

    /* Hears of each failure. Without it, the next flush or shutdown reports them. */
    hr_failure_callback *on_failure;
    void *context;
};

/* Finds the topic, or creates it and its stream. An existing topic is not changed. Waits for the
 * server. The client must be open and logged in. */
HR_API enum hr_status hr_producer_create(struct hr_client *client, struct hr_topic_ref topic,
                                         const struct hr_producer_options *options,
                                         struct hr_producer **out, struct hr_error *err);

/* Drops what is unsent: waiting calls end with HR_CANCELLED, and so do queued messages, through
 * `on_failure`. So shut it down first. No callback runs once this has returned. No other thread may
 * be using the producer. Fails only inside a callback, with HR_WOULD_BLOCK. */
HR_API enum hr_status hr_producer_free(struct hr_producer *producer);

struct hr_producer_send_options {
    size_t struct_size;
    const struct hr_topic_ref *topic;           /* in place of the producer's; never created */
    const struct hr_send_options *partitioning; /* in place of the producer's */
};

/* Copies and sends `count` messages, which all have one `struct_size`. Sending none does nothing.
 *
 * A direct producer sends them in requests of `batch_length`, one after another, and stops at the
 * first that fails for good. A background producer queues all or none; a send that costs more than
 * `max_buffer_size` gives HR_BUFFER_FULL in every mode. After a shutdown: HR_PRODUCER_CLOSED.
 *
 * Here and below, `out_report` may be NULL. It is always written, also on failure: with a report
 * that the caller frees, or with NULL if there is no more to say than the status. */
HR_API enum hr_status hr_producer_send(struct hr_producer *producer,
                                       const struct hr_message *messages, size_t count,
                                       const struct hr_producer_send_options *options,
                                       struct hr_report **out_report, struct hr_error *err);

/* For a background producer: as hr_producer_send(), but where that would wait, gives HR_WOULD_BLOCK
 * and queues nothing. Callbacks may call it. */
HR_API enum hr_status hr_producer_try_send(struct hr_producer *producer,
                                           const struct hr_message *messages, size_t count,
                                           const struct hr_producer_send_options *options,
                                           struct hr_error *err);

/* The callback owns `report`, which is never NULL. */
typedef void hr_report_callback(void *context, struct hr_report *report);

/* As hr_producer_send(), without waiting. The caller bounds how many of these are under way. */
HR_API enum hr_status hr_producer_send_async(struct hr_producer *producer,
                                             const struct hr_message *messages, size_t count,
                                             const struct hr_producer_send_options *options,
                                             hr_report_callback *callback, void *context,
                                             struct hr_error *err);

/* Ends the *_async calls that have this context, unless they are over, with HR_CANCELLED. A send
 * that waits for room queues nothing, and a direct one makes no further attempt. A flush or
 * shutdown goes on, and leaves its failures to the next. Does not wait. */
HR_API void hr_producer_cancel(struct hr_producer *producer, const void *context);

/* Sends what is queued without lingering, and waits until all that was accepted before this call is
 * stored or has failed. Fails if any message has failed and was not reported before. */
HR_API enum hr_status hr_producer_flush(struct hr_producer *producer, struct hr_report **out_report,
                                        struct hr_error *err);
HR_API enum hr_status hr_producer_flush_async(struct hr_producer *producer,
                                              hr_report_callback *callback, void *context,
                                              struct hr_error *err);

/* Refuses further sends, lets those under way finish, also those that wait for room, and flushes.
 * It may be repeated, also from several threads at once, and each call waits. */
HR_API enum hr_status hr_producer_shutdown(struct hr_producer *producer,
                                           struct hr_report **out_report, struct hr_error *err);
HR_API enum hr_status hr_producer_shutdown_async(struct hr_producer *producer,
                                                 hr_report_callback *callback, void *context,
                                                 struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
