/* Streams and topics. Every function waits for the server, and any thread may call it.
 * headrace.h has the rules that all functions share. */
#ifndef HEADRACE_ADMIN_H
#define HEADRACE_ADMIN_H

#include <headrace/client.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_stream_options {
    size_t struct_size;
};

/* `out_id` may be NULL. */
HR_API enum hr_status hr_stream_create(struct hr_client *client, const char *name,
                                       const struct hr_stream_options *options, uint32_t *out_id,
                                       struct hr_error *err);

/* Deletes its topics and their messages too. */
HR_API enum hr_status hr_stream_delete(struct hr_client *client, struct hr_ref stream,
                                       struct hr_error *err);

/* What the acknowledgement of a send means. */
enum hr_durability {
    HR_DURABILITY_DEFAULT = 0,    /* the server's choice */
    HR_DURABILITY_REPLICATED = 1, /* on Headrace, the messages survive a crash of the server */
    HR_DURABILITY_PERSISTED = 2,  /* they survive a loss of power */
};

struct hr_topic_options {
    size_t struct_size;
    uint32_t partitions; /* numbered from 0; one by default */
    enum hr_durability durability;
};

/* `out_id` may be NULL. */
HR_API enum hr_status hr_topic_create(struct hr_client *client, struct hr_ref stream,
                                      const char *name, const struct hr_topic_options *options,
                                      uint32_t *out_id, struct hr_error *err);

HR_API enum hr_status hr_topic_delete(struct hr_client *client, struct hr_topic_ref topic,
                                      struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
