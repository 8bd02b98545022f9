/* Sending and polling messages. headrace.h has the rules that all functions share. */
#ifndef HEADRACE_MESSAGES_H
#define HEADRACE_MESSAGES_H

#include <headrace/client.h>
#include <headrace/value.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_message_id {
    uint64_t low, high;
};

struct hr_message {
    size_t struct_size;
    const void *payload;
    size_t payload_size;           /* at most 64,000,000 */
    struct hr_message_id id;       /* by default the library assigns a unique one */
    const struct hr_pair *headers; /* kept in this order; 100,000 bytes at most, with 10 for each */
    size_t header_count;
};

/* Messages that are appended to one partition together, all or none.
 *
 * One thread at a time may pass a batch to the functions below. It may be sent any number of times,
 * also while earlier sends are in flight, and a large one is never copied. While a send of it is in
 * flight, changing it fails with HR_IN_USE; a send has let go of it when its callback runs. */
struct hr_batch;

HR_API enum hr_status hr_batch_create(struct hr_batch **out, struct hr_error *err);

/* Sends in flight are not affected. */
HR_API void hr_batch_free(struct hr_batch *batch);

/* Copies the message. HR_TOO_LARGE means that the batch is full, at about 64 MiB. On failure the
 * batch is unchanged.
 *
 * A message with no id gets one here and not when it is sent, so a batch that is sent twice carries
 * the same ids both times. For new ids, clear the batch and add the messages again. */
HR_API enum hr_status hr_batch_add(struct hr_batch *batch, const struct hr_message *message,
                                   struct hr_error *err);

/* The same for a message that is older than this call. A batch counts its times from its first
 * message's, so one before that, or more than 71 minutes after it, gives HR_INVALID_TIME. */
HR_API enum hr_status hr_batch_add_at(struct hr_batch *batch, const struct hr_message *message,
                                      uint64_t origin_time_us, struct hr_error *err);

/* Removes the messages and keeps the memory. */
HR_API enum hr_status hr_batch_clear(struct hr_batch *batch, struct hr_error *err);

HR_API uint32_t hr_batch_count(const struct hr_batch *batch);

enum hr_partitioning {
    HR_PARTITIONING_BALANCED = 0, /* requests take the partitions in turn */
    HR_PARTITIONING_BY_ID = 1,
    HR_PARTITIONING_BY_KEY = 2, /* equal keys share a partition */
};

struct hr_send_options {
    size_t struct_size;
    enum hr_partitioning partitioning;
    uint32_t partition; /* for HR_PARTITIONING_BY_ID */
    const void *key;    /* for HR_PARTITIONING_BY_KEY: 1 to 255 bytes */
    size_t key_size;
};

/* Where a batch was appended. */
struct hr_receipt {
    uint32_t count; /* of messages */
    bool is_known;  /* false if the server acknowledged the batch without saying the rest */
    uint32_t stream_id, topic_id, partition;
    uint64_t first_offset;
};

/* Sends a batch that is not empty, once, and waits for its acknowledgement; a producer adds
 * retries. `receipt` may be NULL. Any thread.
 *
 * A missing stream, topic or partition gives HR_NOT_FOUND, because Iggy's protocol has only that
 * code for a send. A poll tells the three apart, with HR_TOPIC_NOT_FOUND and its like.
 *
 * A request that an Iggy server turns away for the moment is repeated until its timeout, and sends
 * pipelined behind it can then overtake it. Headrace's server never does that. */
HR_API enum hr_status hr_send(struct hr_client *client, struct hr_topic_ref topic,
                              const struct hr_send_options *options, struct hr_batch *batch,
                              struct hr_receipt *receipt, struct hr_error *err);

/* Exactly one of `receipt` and `error` is NULL. The other lasts until the callback returns. */
typedef void hr_send_callback(void *context, const struct hr_receipt *receipt,
                              const struct hr_error *error);

/* As hr_send(), without waiting. */
HR_API enum hr_status hr_send_async(struct hr_client *client, struct hr_topic_ref topic,
                                    const struct hr_send_options *options, struct hr_batch *batch,
                                    hr_send_callback *callback, void *context,
                                    struct hr_error *err);

enum hr_poll_from {
    HR_FROM_OFFSET = 0, /* the first message at or after the offset in `position` */
    HR_FROM_TIME = 1,   /* the first appended at or after `position`, in microseconds since 1970 */
    HR_FROM_FIRST = 2,  /* the oldest that is retained */
    HR_FROM_LAST = 3,   /* the newest `count` */
    HR_FROM_NEXT = 4,   /* the one after the consumer's stored offset, or else the oldest */
    HR_FROM_END = 5,    /* the next to be appended; not for hr_poll() */
};

struct hr_poll_options {
    size_t struct_size;
    uint32_t partition;
    enum hr_poll_from from;
    uint32_t count;      /* at most this many messages; 1000 by default */
    bool skip_checksums; /* unless it is set, a wrong checksum fails the poll */
    bool auto_commit;    /* the server stores the last offset returned, for `consumer` */
    bool any_partition;  /* in place of `partition`: a group's member gets its own in turn */
    uint64_t position;
    const struct hr_consumer_ref *consumer; /* by default the single consumer 0 */
};

/* The reply to one poll. One thread at a time; it may outlive its client and runtime. */
struct hr_polled;

/* Reads the messages that are there now, which may be none; a consumer waits for them. A member of
 * a group gets HR_PARTITION_NOT_OWNED for another's partition, and with `any_partition` no messages
 * if it has none. Any thread. */
HR_API enum hr_status hr_poll(struct hr_client *client, struct hr_topic_ref topic,
                              const struct hr_poll_options *options, struct hr_polled **out,
                              struct hr_error *err);

/* Exactly one of `polled` and `error` is NULL. The callback owns `polled`, while `error` lasts
 * until it returns. */
typedef void hr_poll_callback(void *context, struct hr_polled *polled,
                              const struct hr_error *error);

/* As hr_poll(), without waiting. */
HR_API enum hr_status hr_poll_async(struct hr_client *client, struct hr_topic_ref topic,
                                    const struct hr_poll_options *options,
                                    hr_poll_callback *callback, void *context,
                                    struct hr_error *err);

HR_API void hr_polled_free(struct hr_polled *polled);

HR_API uint32_t hr_polled_count(const struct hr_polled *polled);
HR_API uint32_t hr_polled_partition(const struct hr_polled *polled);

/* The bytes of the messages that hr_polled_next() has yet to give, with their framing. */
HR_API size_t hr_polled_size(const struct hr_polled *polled);

/* The offset of the partition's newest message at the time of the poll. It is 0 both for an empty
 * partition and for one whose only message is at offset 0; a poll HR_FROM_FIRST tells which. */
HR_API uint64_t hr_polled_newest_offset(const struct hr_polled *polled);

struct hr_polled_message {
    const void *payload; /* points into the reply, at any alignment, until hr_polled_free() */
    size_t payload_size;
    struct hr_message_id id;
    uint64_t offset;         /* offsets rise, but may have gaps */
    uint64_t append_time_us; /* since 1970, by the server's clock */
    uint64_t origin_time_us; /* by the producer's */
    struct hr_pairs headers; /* these too point into the reply */
    uint64_t checksum;
    uint32_t partition;
};

/* The next message, or NULL at the end. The struct belongs to `polled` and lasts until the next
 * call or hr_polled_free(); copy it to keep it. */
HR_API const struct hr_polled_message *hr_polled_next(struct hr_polled *polled);

#ifdef __cplusplus
}
#endif

#endif
