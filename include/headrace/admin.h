/* Streams, topics, groups and stored offsets. Every function waits for the server, and any thread
 * may call it. headrace.h has the rules that all functions share. Times are microseconds since
 * 1970. Text in a result is UTF-8; a name that another client gave a zero byte ends there. */
#ifndef HEADRACE_ADMIN_H
#define HEADRACE_ADMIN_H

#include <headrace/client.h>
#include <headrace/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Frees what a function gave through an `out` of a type *_info, with all that it points to. For a
 * list that is its first element; an empty list is NULL. Any thread. */
HR_API void hr_info_free(const void *info);

/* Streams. */

/* Random bytes, and not made from a password: the fingerprint lets anyone test a guess. */
struct hr_encryption_key {
    uint8_t bytes[32];
};

struct hr_fingerprint {
    char text[17]; /* hex digits, terminated */
};

/* Neither does any I/O. The text form is exactly 44 characters of standard base64, and anything
 * else gives HR_INVALID_ENCRYPTION_KEY. */
HR_API enum hr_status hr_encryption_key_parse(const char *text, struct hr_encryption_key *out,
                                              struct hr_error *err);
HR_API enum hr_status hr_encryption_key_fingerprint(const struct hr_encryption_key *key,
                                                    struct hr_fingerprint *out,
                                                    struct hr_error *err);

struct hr_stream_options {
    size_t struct_size;
    const struct hr_pair *extra; /* options by key, as hr_option_list() describes them */
    size_t extra_count;
    /* Not in an update. The server encrypts the stream's messages under it, and never shows it
     * again. It travels as it is, so use TLS. */
    const struct hr_encryption_key *encryption_key;
};

struct hr_stream_info {
    const struct hr_stream_info *next;
    uint32_t id;
    const char *name;
    uint64_t created_us;
    uint64_t size, message_count;
    uint32_t topic_count;
    const struct hr_topic_info *topics;       /* from hr_stream_get() alone */
    struct hr_pairs options, derived_options; /* those that were set, and those below */
    const char *encryption_key_source;        /* "none", "stream" (the client's) or "server" */
    const char *encryption_key_fingerprint;   /* NULL unless it is encrypted */
    const char
        *encryption_kek_fingerprints; /* of the server keys that wrap its key, between commas */
};

/* Here and below, `out_id` may be NULL. */
HR_API enum hr_status hr_stream_create(struct hr_client *client, const char *name,
                                       const struct hr_stream_options *options, uint32_t *out_id,
                                       struct hr_error *err);
/* The same, giving the new stream as the server's reply describes it. */
HR_API enum hr_status hr_stream_create_described(struct hr_client *client, const char *name,
                                                 const struct hr_stream_options *options,
                                                 const struct hr_stream_info **out,
                                                 struct hr_error *err);
HR_API enum hr_status hr_stream_get(struct hr_client *client, struct hr_ref stream,
                                    const struct hr_stream_info **out, struct hr_error *err);
HR_API enum hr_status hr_stream_list(struct hr_client *client, const struct hr_stream_info **out,
                                     struct hr_error *err);

/* A NULL `name` keeps the name. Iggy's protocol cannot say that, so for a stream given by id its
 * name is read first and sent back, which would undo a renaming in between. */
HR_API enum hr_status hr_stream_update(struct hr_client *client, struct hr_ref stream,
                                       const char *name, const struct hr_stream_options *options,
                                       struct hr_error *err);

/* Removes the messages and stored offsets of all its topics. Offsets begin at 0 again. */
HR_API enum hr_status hr_stream_purge(struct hr_client *client, struct hr_ref stream,
                                      struct hr_error *err);

/* Deletes its topics and their messages too. */
HR_API enum hr_status hr_stream_delete(struct hr_client *client, struct hr_ref stream,
                                       struct hr_error *err);

/* Topics. */

/* What the acknowledgement of a send means. */
enum hr_durability {
    HR_DURABILITY_DEFAULT = 0,    /* the server's choice */
    HR_DURABILITY_REPLICATED = 1, /* on Headrace, the messages survive a crash of the server */
    HR_DURABILITY_PERSISTED = 2,  /* they survive a loss of power */
};

/* What is left zero gets the server's default, or in an update stays as it is. */
struct hr_topic_options {
    size_t struct_size;
    uint64_t partition_count; /* numbered from 0; one by default; HR_ZERO; not in an update */
    enum hr_durability durability;
    enum hr_durability offset_durability; /* the same, for stored offsets */
    uint64_t message_expiry_us;           /* or HR_UNLIMITED */
    uint64_t max_size;                    /* or HR_UNLIMITED */
    uint64_t segment_size;
    /* Options by key. A value may be text, such as "7 days". A field above wins over its key. */
    const struct hr_pair *extra;
    size_t extra_count;
};

struct hr_partition_info {
    const struct hr_partition_info *next;
    uint32_t id;
    uint64_t created_us;
    uint32_t segment_count;
    uint64_t newest_offset; /* 0 also if it has never had a message */
    uint64_t size, message_count;
};

struct hr_topic_info {
    const struct hr_topic_info *next;
    uint32_t id;
    const char *name;
    uint64_t created_us;
    uint64_t size, message_count;
    uint64_t message_expiry_us, max_size; /* or HR_UNLIMITED */
    enum hr_durability durability;        /* the default if the server names none known here */
    const char *compression;              /* "none", "gzip" or "unknown" */
    uint32_t partition_count;
    const struct hr_partition_info *partitions; /* from hr_topic_get() alone */
    struct hr_pairs options, derived_options;   /* those that were set, and the rest */
};

HR_API enum hr_status hr_topic_create(struct hr_client *client, struct hr_ref stream,
                                      const char *name, const struct hr_topic_options *options,
                                      uint32_t *out_id, struct hr_error *err);

/* Gives HR_TOPIC_NOT_FOUND for a missing stream too. */
HR_API enum hr_status hr_topic_get(struct hr_client *client, struct hr_topic_ref topic,
                                   const struct hr_topic_info **out, struct hr_error *err);

/* A missing stream has no topics. */
HR_API enum hr_status hr_topic_list(struct hr_client *client, struct hr_ref stream,
                                    const struct hr_topic_info **out, struct hr_error *err);

/* A NULL `name` keeps the name, as for a stream. The durabilities and the segment size are fixed
 * when a topic is created, and give HR_UNKNOWN_OPTION here. */
HR_API enum hr_status hr_topic_update(struct hr_client *client, struct hr_topic_ref topic,
                                      const char *name, const struct hr_topic_options *options,
                                      struct hr_error *err);
HR_API enum hr_status hr_topic_purge(struct hr_client *client, struct hr_topic_ref topic,
                                     struct hr_error *err);
HR_API enum hr_status hr_topic_delete(struct hr_client *client, struct hr_topic_ref topic,
                                      struct hr_error *err);

/* Partitions. */

HR_API enum hr_status hr_partitions_add(struct hr_client *client, struct hr_topic_ref topic,
                                        uint32_t count, struct hr_error *err);

/* Deletes those with the highest numbers, and their messages. */
HR_API enum hr_status hr_partitions_delete(struct hr_client *client, struct hr_topic_ref topic,
                                           uint32_t count, struct hr_error *err);

/* Deletes up to `count` of the oldest full segments, but none that a consumer with a stored offset
 * has yet to finish. */
HR_API enum hr_status hr_partition_delete_segments(struct hr_client *client,
                                                   struct hr_topic_ref topic, uint32_t partition,
                                                   uint32_t count, struct hr_error *err);

/* Returns once all that the partition has acknowledged is on the disk. Iggy's own server answers
 * HR_UNSUPPORTED. */
HR_API enum hr_status hr_partition_sync(struct hr_client *client, struct hr_topic_ref topic,
                                        uint32_t partition, struct hr_error *err);

/* Consumer groups. */

struct hr_member_info {
    const struct hr_member_info *next;
    uint32_t id;
    uint32_t partition_count;
    const uint32_t *partitions;
};

struct hr_group_info {
    const struct hr_group_info *next;
    uint32_t id;
    const char *name;
    uint32_t partition_count, member_count;
    const struct hr_member_info *members; /* from hr_group_get() alone */
};

HR_API enum hr_status hr_group_create(struct hr_client *client, struct hr_topic_ref topic,
                                      const char *name, uint32_t *out_id, struct hr_error *err);
HR_API enum hr_status hr_group_get(struct hr_client *client, struct hr_topic_ref topic,
                                   struct hr_ref group, const struct hr_group_info **out,
                                   struct hr_error *err);
HR_API enum hr_status hr_group_list(struct hr_client *client, struct hr_topic_ref topic,
                                    const struct hr_group_info **out, struct hr_error *err);
HR_API enum hr_status hr_group_delete(struct hr_client *client, struct hr_topic_ref topic,
                                      struct hr_ref group, struct hr_error *err);

/* The client is a member until it leaves, logs out or loses its connection. An hr_consumer does
 * both for itself, and joins again after a loss. */
HR_API enum hr_status hr_group_join(struct hr_client *client, struct hr_topic_ref topic,
                                    struct hr_ref group, struct hr_error *err);
HR_API enum hr_status hr_group_leave(struct hr_client *client, struct hr_topic_ref topic,
                                     struct hr_ref group, struct hr_error *err);

/* Stored offsets. Each is that of the last message read. Only the member that owns a partition may
 * change its group's offset there. A change to a missing topic or partition gives HR_NOT_FOUND. */

/* Gives HR_OFFSET_NOT_FOUND if none is stored, and if the topic or group is missing. */
HR_API enum hr_status hr_offset_get(struct hr_client *client, struct hr_topic_ref topic,
                                    struct hr_consumer_ref consumer, uint32_t partition,
                                    uint64_t *out, struct hr_error *err);
HR_API enum hr_status hr_offset_store(struct hr_client *client, struct hr_topic_ref topic,
                                      struct hr_consumer_ref consumer, uint32_t partition,
                                      uint64_t offset, struct hr_error *err);
HR_API enum hr_status hr_offset_delete(struct hr_client *client, struct hr_topic_ref topic,
                                       struct hr_consumer_ref consumer, uint32_t partition,
                                       struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
