/* The consumer groups of Kafka's clients. Such a group belongs to no topic, and its offset is that
 * of the next message to read. Every function waits for the server, and any thread may call it.
 * Without HR_FEATURE_KAFKA_GROUPS each gives HR_UNSUPPORTED.
 *
 * They take a right to consume something, and while a group has another user's members, a right to
 * consume everything. Results cover only the topics that the user may consume, and go to
 * hr_info_free(). */
#ifndef HEADRACE_KAFKA_GROUPS_H
#define HEADRACE_KAFKA_GROUPS_H

#include <headrace/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HR_KAFKA_NO_OFFSET UINT64_MAX
#define HR_KAFKA_NO_MEMBER UINT32_MAX

struct hr_kafka_member_info {
    const struct hr_kafka_member_info *next;
    const char *id;
    const char *instance_id; /* empty unless it is a static member */
    const char *client_id, *host;
};

struct hr_kafka_partition_info {
    const struct hr_kafka_partition_info *next;
    uint32_t id;
    uint64_t committed_offset; /* or HR_KAFKA_NO_OFFSET */
    uint64_t start_offset, end_offset;
    uint64_t lag;    /* the retained offsets from the committed one on; 0 without one */
    uint32_t member; /* its owner's place among the members, from 0; or HR_KAFKA_NO_MEMBER */
};

struct hr_kafka_topic_info {
    const struct hr_kafka_topic_info *next;
    const char *stream, *name;
    const char *kafka_name; /* empty if it has none */
    uint32_t partition_count;
    const struct hr_kafka_partition_info *partitions;
};

struct hr_kafka_group_info {
    const struct hr_kafka_group_info *next;
    const char *name;
    /* "Empty", "PreparingRebalance", "CompletingRebalance", "Stable" or "unknown". */
    const char *state;
    const char *protocol_type, *protocol; /* such as "consumer" and "range"; either may be empty */
    uint32_t member_count;
    uint64_t offset_count, lag;                 /* over the partitions with a committed offset */
    const struct hr_kafka_member_info *members; /* these two from hr_kafka_group_get() alone */
    const struct hr_kafka_topic_info *topics;
};

/* With a `topic` that is not NULL, gives the groups that have an offset in it, and counts only it.
 */
HR_API enum hr_status hr_kafka_group_list(struct hr_client *client,
                                          const struct hr_topic_ref *topic,
                                          const struct hr_kafka_group_info **out,
                                          struct hr_error *err);

/* Covers `topic`, or if that is NULL those in which the group has an offset or an assignment. */
HR_API enum hr_status hr_kafka_group_get(struct hr_client *client, const char *group,
                                         const struct hr_topic_ref *topic,
                                         const struct hr_kafka_group_info **out,
                                         struct hr_error *err);

/* With its offsets, whose topics the user must be allowed to consume. This and the next give
 * HR_GROUP_IN_USE while the group has members. */
HR_API enum hr_status hr_kafka_group_delete(struct hr_client *client, const char *group,
                                            struct hr_error *err);

struct hr_kafka_offset {
    uint32_t partition;
    uint64_t offset; /* below 2^63; HR_KAFKA_NO_OFFSET deletes the committed one */
};

/* Up to 100,000 offsets, which lose the metadata that was committed before. Creates the group if
 * need be. If one partition fails, the others are still committed. */
HR_API enum hr_status hr_kafka_group_commit(struct hr_client *client, const char *group,
                                            struct hr_topic_ref topic,
                                            const struct hr_kafka_offset *offsets, size_t count,
                                            struct hr_error *err);

struct hr_kafka_copied_offset {
    struct hr_kafka_offset place;
    const void *metadata; /* up to 4096 bytes */
    size_t metadata_size;
};

/* The same for offsets from another cluster, with their metadata. HR_AGAINST_POLICY unless the
 * topic's option kafka_sync is on, so that none can land after its promotion. */
HR_API enum hr_status hr_kafka_group_copy(struct hr_client *client, const char *group,
                                          struct hr_topic_ref topic,
                                          const struct hr_kafka_copied_offset *offsets,
                                          size_t count, struct hr_error *err);

#define HR_KAFKA_NAME_CAPACITY 250

/* The name that Kafka clients know a topic by, terminated; empty if it has none. */
HR_API enum hr_status hr_topic_kafka_name(struct hr_client *client, struct hr_topic_ref topic,
                                          char out[HR_KAFKA_NAME_CAPACITY], struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
