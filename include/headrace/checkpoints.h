/* Copying from elsewhere exactly once. A source's position is stored in the same append as its
 * messages, so the partition always holds both or neither. Without HR_FEATURE_CHECKPOINTS each
 * function gives HR_UNSUPPORTED. Any thread. headrace.h has the rules that all functions share.
 *
 * Claim the source's name in the partition, which gives its position, and read on from there.
 * After any append that fails, claim again: nothing else tells whether it was stored. */
#ifndef HEADRACE_CHECKPOINTS_H
#define HEADRACE_CHECKPOINTS_H

#include <headrace/admin.h>
#include <headrace/messages.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HR_POSITION_SIZE_MAX 1024

/* This and hr_topic_extents_info go to hr_info_free(). */
struct hr_checkpoint_info {
    uint64_t epoch;  /* of the claim */
    uint64_t ticket; /* that its appends show */
    uint64_t end_offset;
    const void *position; /* NULL if the source has stored none */
    size_t position_size;
};

struct hr_claim_options {
    size_t struct_size;
    const char *source; /* 1 to 255 bytes of UTF-8 */
    uint32_t partition;
    /* 0 asks for a new one, above all before it. A program keeps its first for all later claims,
     * and gets HR_FENCED once one that started after it has claimed the source. */
    uint64_t epoch;
    /* Programs that differ in this do not fence each other, but take the source over in turn. */
    uint64_t peer;
};

/* Ends every earlier claim. It takes the right to send. HR_DAMAGED says that the position may have
 * been lost with a damaged batch. */
HR_API enum hr_status hr_checkpoint_claim(struct hr_client *client, struct hr_topic_ref topic,
                                          const struct hr_claim_options *claim,
                                          const struct hr_checkpoint_info **out,
                                          struct hr_error *err);

/* The same without claiming, so the epoch and ticket are 0. */
HR_API enum hr_status hr_checkpoint_get(struct hr_client *client, struct hr_topic_ref topic,
                                        uint32_t partition, const char *source,
                                        const struct hr_checkpoint_info **out,
                                        struct hr_error *err);

/* It has a batch, or a Kafka batch, or neither. An append without messages takes one offset, and
 * without a position too it makes the partition forget the source. */
struct hr_append_options {
    size_t struct_size;
    const char *source;
    uint32_t partition;
    uint64_t ticket;
    uint64_t sequence;    /* how many appends have shown the ticket before this one */
    const void *position; /* 1 to HR_POSITION_SIZE_MAX bytes, which are never encrypted */
    size_t position_size;
    bool durable; /* wait for the disk, whatever the topic's durability */

    struct hr_batch *batch;

    /* These are for a topic whose option kafka_sync is on, which takes no other append. The record
     * batch (magic 2, with no producer) keeps its offsets, which may have holes, and is borrowed
     * until the append is over. Without one, the partition's end moves up to `end_offset`. */
    const void *kafka_batch;
    size_t kafka_batch_size;
    uint64_t end_offset;
};

/* Is never repeated. HR_OUT_OF_SEQUENCE says that the claim has ended, or that an append before
 * this one has failed; so appends may follow each other without waiting. */
HR_API enum hr_status hr_append(struct hr_client *client, struct hr_topic_ref topic,
                                const struct hr_append_options *append, struct hr_error *err);

/* `error` is NULL for success, and lasts until the callback returns. */
typedef void hr_append_callback(void *context, const struct hr_error *error);

HR_API enum hr_status hr_append_async(struct hr_client *client, struct hr_topic_ref topic,
                                      const struct hr_append_options *append,
                                      hr_append_callback *callback, void *context,
                                      struct hr_error *err);

/* The offsets of a partition. Each end is the offset after the last. */
struct hr_extent {
    uint64_t identity; /* new when it is purged or created again; never used twice by a server */
    uint64_t start_offset;
    uint64_t durable_end_offset; /* what is below survives a loss of power */
    uint64_t end_offset;         /* of what can be read */
};

struct hr_topic_extents_info {
    uint64_t server_id; /* drawn with its data directory, and kept by a restore */
    uint32_t partition_count;
    const struct hr_extent *const *partitions; /* NULL for one that is offline */
};

/* It takes the right to send or to consume. */
HR_API enum hr_status hr_topic_extents(struct hr_client *client, struct hr_topic_ref topic,
                                       const struct hr_topic_extents_info **out,
                                       struct hr_error *err);

/* Removes the messages below the offset for good, as Kafka's DeleteRecords does. */
HR_API enum hr_status hr_partition_trim(struct hr_client *client, struct hr_topic_ref topic,
                                        uint32_t partition, uint64_t offset, struct hr_error *err);

/* Adds partitions until there are `total`, unless there are as many already. */
HR_API enum hr_status hr_partitions_grow_to(struct hr_client *client, struct hr_topic_ref topic,
                                            uint32_t total, struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
