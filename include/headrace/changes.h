/* The metadata change log: what each operation did to streams, topics, groups, users, tokens and
 * sessions, and their present state. It needs the right to manage servers. mirror.h follows it for
 * you. headrace.h has the rules that all functions share. Times are microseconds since 1970. */
#ifndef HEADRACE_CHANGES_H
#define HEADRACE_CHANGES_H

#include <headrace/users.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_u128 {
    uint64_t low, high;
};

enum hr_change_group {
    HR_CHANGES_STREAMS = 1,
    HR_CHANGES_TOPICS = 2,
    HR_CHANGES_PARTITIONS = 3,
    HR_CHANGES_CONSUMER_GROUPS = 4,
    HR_CHANGES_CONSUMER_GROUP_MEMBERS = 5,
    HR_CHANGES_USERS = 6,
    HR_CHANGES_PERSONAL_ACCESS_TOKENS = 7,
    HR_CHANGES_SESSIONS = 8,
};

enum hr_change_kind {
    HR_CHANGE_STREAM_CREATED = 1,
    HR_CHANGE_STREAM_UPDATED = 2,
    HR_CHANGE_STREAM_DELETED = 3,
    HR_CHANGE_TOPIC_CREATED = 10,
    HR_CHANGE_TOPIC_UPDATED = 11,
    HR_CHANGE_TOPIC_DELETED = 12,
    HR_CHANGE_PARTITIONS_CHANGED = 20,
    HR_CHANGE_CONSUMER_GROUP_CREATED = 30,
    HR_CHANGE_CONSUMER_GROUP_DELETED = 31,
    HR_CHANGE_CONSUMER_GROUP_MEMBER_JOINED = 40,
    HR_CHANGE_CONSUMER_GROUP_MEMBER_LEFT = 41,
    HR_CHANGE_CONSUMER_GROUP_PARTITION_HANDED_OVER = 42,
    HR_CHANGE_USER_CREATED = 50,
    HR_CHANGE_USER_UPDATED = 51,
    HR_CHANGE_USER_DELETED = 52,
    HR_CHANGE_USER_PASSWORD_CHANGED = 53,
    HR_CHANGE_USER_PERMISSIONS_UPDATED = 54,
    HR_CHANGE_PERSONAL_ACCESS_TOKEN_CREATED = 60,
    HR_CHANGE_PERSONAL_ACCESS_TOKEN_DELETED = 61,
    HR_CHANGE_SESSION_REGISTERED = 70,
    HR_CHANGE_SESSION_CLOSED = 71,
};

/* Each kind that has a reason numbers its own. */
enum hr_change_reason {
    HR_REASON_MEMBER_LEFT = 0,
    HR_REASON_MEMBER_SESSION_ENDED = 1,
    HR_REASON_PERMISSIONS_UPDATED = 0,
    HR_REASON_PERMISSIONS_RESOURCE_DELETED = 1,
    HR_REASON_TOKEN_DELETED = 0,
    HR_REASON_TOKEN_EXPIRED = 1,
    HR_REASON_SESSION_LOGOUT = 0,
    HR_REASON_SESSION_EXPIRED = 1, /* also when its connection was lost, or the server restarted */
    HR_REASON_SESSION_REVOKED = 2,
};

/* Static strings such as "topic_created", or NULL for a code that is unknown here. Any thread. */
HR_API const char *hr_change_group_name(uint32_t group);
HR_API const char *hr_change_kind_name(uint32_t kind);
HR_API const char *hr_change_reason_name(uint32_t kind, uint32_t reason);

/* The last record that was read or passed over. */
struct hr_change_cursor {
    struct hr_u128 log_id; /* names the history */
    uint64_t op;           /* 0: before everything */
    struct hr_u128 checksum;
    uint32_t ordinal; /* of the record within its operation */
};

/* Where a reading of the present state goes on. */
struct hr_page_token {
    struct hr_change_cursor anchor; /* the changes after it repair what the pages missed */
    uint64_t required_head;
    uint8_t groups_mask; /* bit `group - 1` for each */
    uint8_t last_group;
    uint16_t last_key_size;
    uint8_t last_key[260];
};

/* "mc1_..." or "cs1_...", terminated. */
struct hr_change_text {
    char text[432];
};

/* Any thread, with no I/O. Bad text gives HR_INVALID_ARGUMENT. */
HR_API struct hr_change_text hr_change_cursor_format(const struct hr_change_cursor *cursor);
HR_API enum hr_status hr_change_cursor_parse(const char *text, struct hr_change_cursor *out,
                                             struct hr_error *err);
HR_API struct hr_change_text hr_page_token_format(const struct hr_page_token *token);
HR_API enum hr_status hr_page_token_parse(const char *text, struct hr_page_token *out,
                                          struct hr_error *err);

/* A record of the log, or an item of the present state. */
struct hr_metadata {
    const struct hr_metadata *next;
    uint32_t group;
    uint32_t kind;    /* 0 in an item */
    bool is_known;    /* if not, what follows `body_size` is zero */
    const void *body; /* as it was encoded */
    size_t body_size;

    /* The values after the operation. docs/changes.md says which each kind has; the rest are zero.
     * Ids are used again, so a stream or topic is its id together with the operation that created
     * it, and a user its id together with its time. */
    uint32_t stream_id, topic_id, group_id, member_id, partition_id, user_id;
    uint64_t stream_created_op, topic_created_op, user_created_us, created_us;
    const char *name; /* also a user's */
    uint32_t partition_count, group_count, member_count;
    const uint32_t *partition_ids; /* ascending: a member's, or those that were removed */
    size_t partition_id_count;
    struct hr_u128 client_id;
    uint64_t session;
    uint64_t expires_us; /* 0: never */
    uint64_t requested_op;
    bool has_requested_op, has_member_id;
    uint32_t reason;
    enum hr_user_status status;
    const struct hr_permissions *permissions;
    struct hr_pairs options, derived_options;
    bool options_unreadable; /* to the server; keep the earlier ones */

    /* Of a record, known or not. */
    uint64_t op;
    uint32_t ordinal;
    struct hr_u128 checksum;
    uint64_t time_us;
    bool has_actor;
    uint32_t actor_user_id;
};

enum hr_changes_start {
    HR_CHANGES_EARLIEST = 0, /* the oldest whole operation that is kept */
    HR_CHANGES_LATEST = 1,   /* no records, and a cursor to follow from */
    HR_CHANGES_AFTER = 2,
    HR_CHANGES_CURRENT = 3, /* the present state; a group needs those that it hangs on */
};

struct hr_changes_query {
    size_t struct_size;
    enum hr_changes_start start;
    const struct hr_change_cursor *after;   /* for HR_CHANGES_AFTER */
    const struct hr_page_token *page_token; /* for HR_CHANGES_CURRENT, from the page before */
    const uint8_t *groups;                  /* all by default */
    size_t group_count;
    bool has_since, has_until;
    uint64_t since_us, until_us; /* both inclusive */
    uint64_t limit;              /* 1 to 1000; 100 by default */
    uint64_t wait_us; /* how long the server may hold a page that would bring nothing new */
};

enum hr_changes_status {
    HR_CHANGES_OK = 0,
    HR_CHANGES_BEHIND = 1,  /* the server has not come that far: ask again later */
    HR_CHANGES_EXPIRED = 2, /* the cursor's record is no longer kept: rebuild */
    HR_CHANGES_RESET = 3,   /* the cursor is of another history: rebuild */
};

enum hr_changes_phase { HR_PHASE_CHANGES = 0, HR_PHASE_CURRENT = 1 };

struct hr_changes_info {
    enum hr_changes_status status;
    enum hr_changes_phase phase;
    const struct hr_u128 *log_id; /* this, `next` and the token may be NULL */
    uint64_t oldest_op;
    uint64_t retained_since_us; /* the history is whole after this time */
    uint64_t head_op;
    const struct hr_change_cursor *next;
    bool has_more;
    const struct hr_metadata *records, *items;
    const struct hr_page_token *current_page_token;
};

/* Reads one page, which hr_info_free() frees. A query that the server would refuse gives
 * HR_INVALID_QUERY before anything is sent. Any thread. */
HR_API enum hr_status hr_metadata_changes(struct hr_client *client,
                                          const struct hr_changes_query *query,
                                          const struct hr_changes_info **out, struct hr_error *err);

/* That check alone. */
HR_API enum hr_status hr_changes_query_check(const struct hr_changes_query *query,
                                             struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
