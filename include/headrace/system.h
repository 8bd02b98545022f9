/* The server itself. Every function waits for it, and any thread may call it. headrace.h has the
 * rules that all functions share, and hr_info_free() frees the results. */
#ifndef HEADRACE_SYSTEM_H
#define HEADRACE_SYSTEM_H

#include <headrace/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only Iggy's own server has such caches. */
struct hr_cache_info {
    const struct hr_cache_info *next;
    uint32_t stream_id, topic_id, partition;
    uint64_t hits, misses;
    float hit_ratio;
};

/* Sizes are bytes. */
struct hr_stats_info {
    uint32_t process_id, thread_count;
    float cpu_percent, machine_cpu_percent;
    uint64_t memory, machine_memory, machine_memory_available;
    uint64_t started_us, run_time_us;
    uint64_t bytes_read, bytes_written;
    uint64_t disk_free, disk_size;
    uint64_t message_count, message_bytes;
    uint32_t stream_count, topic_count, partition_count, segment_count;
    uint32_t client_count, group_count;
    const char *host, *os, *os_version, *kernel_version;
    const char *server_version;
    uint32_t server_semver; /* 9000 for 0.9.0; or 0 */
    const struct hr_cache_info *caches;
};

HR_API enum hr_status hr_server_stats(struct hr_client *client, const struct hr_stats_info **out,
                                      struct hr_error *err);

struct hr_membership_info {
    const struct hr_membership_info *next;
    uint32_t stream_id, topic_id, group_id;
};

struct hr_connection_info {
    const struct hr_connection_info *next;
    uint32_t id;
    bool is_logged_in;
    uint32_t user_id;
    const char *address;
    const char *transport; /* such as "tcp" */
    uint32_t group_count;
    const struct hr_membership_info *groups; /* not in a list */
};

/* The server's connections: all, one (or HR_NOT_FOUND), and this client's own. */
HR_API enum hr_status hr_connection_list(struct hr_client *client,
                                         const struct hr_connection_info **out,
                                         struct hr_error *err);
HR_API enum hr_status hr_connection_get(struct hr_client *client, uint32_t id,
                                        const struct hr_connection_info **out,
                                        struct hr_error *err);
HR_API enum hr_status hr_connection_get_own(struct hr_client *client,
                                            const struct hr_connection_info **out,
                                            struct hr_error *err);

enum hr_option_scope { HR_OPTIONS_OF_TOPIC = 1, HR_OPTIONS_OF_STREAM = 2, HR_OPTIONS_OF_USER = 3 };

struct hr_option_info {
    const struct hr_option_info *next;
    const char *key;
    struct hr_value default_value; /* has the option's kind, and no bytes if there is no default */
    const char *description;
};

/* The options that the server accepts. */
HR_API enum hr_status hr_option_list(struct hr_client *client, enum hr_option_scope scope,
                                     const struct hr_option_info **out, struct hr_error *err);

struct hr_reply_info {
    const void *body;
    size_t size;
};

/* Sends any command of Iggy's protocol by its code, with a body that the caller has encoded. Those
 * that log in or out give HR_UNKNOWN_COMMAND. The reply comes without the section that says
 * whether a change succeeded. `out` may be NULL. */
HR_API enum hr_status hr_command(struct hr_client *client, uint32_t code, const void *body,
                                 size_t size, const struct hr_reply_info **out,
                                 struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
