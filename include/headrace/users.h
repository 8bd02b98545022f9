/* Users, their permissions and their tokens. Every function waits for the server, and any thread
 * may call it. headrace.h has the rules that all functions share, and hr_info_free() frees the
 * results.
 */
#ifndef HEADRACE_USERS_H
#define HEADRACE_USERS_H

#include <headrace/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A stream's grant can hold the last six, and a topic's the last four. */
enum hr_right {
    HR_RIGHT_MANAGE_SERVERS = 1 << 0,
    HR_RIGHT_READ_SERVERS = 1 << 1,
    HR_RIGHT_MANAGE_USERS = 1 << 2,
    HR_RIGHT_READ_USERS = 1 << 3,
    HR_RIGHT_MANAGE_STREAMS = 1 << 4,
    HR_RIGHT_READ_STREAMS = 1 << 5,
    HR_RIGHT_MANAGE_TOPICS = 1 << 6,
    HR_RIGHT_READ_TOPICS = 1 << 7,
    HR_RIGHT_POLL = 1 << 8,
    HR_RIGHT_SEND = 1 << 9,
};

#define HR_WHOLE_STREAM UINT32_MAX

struct hr_grant {
    uint32_t stream_id;
    uint32_t topic_id; /* or HR_WHOLE_STREAM */
    uint32_t rights;   /* of enum hr_right */
};

/* Rights only add up. As read from the server, grants are sorted and distinct, and those on topics
 * follow one on their whole stream, which may hold no rights. */
struct hr_permissions {
    uint32_t global_rights;
    const struct hr_grant *grants; /* in any order */
    size_t grant_count;
};

enum hr_user_status { HR_USER_STATUS_DEFAULT = 0, HR_USER_ACTIVE = 1, HR_USER_INACTIVE = 2 };

/* What is left zero makes an active user without rights, or in an update stays as it is. */
struct hr_user_options {
    size_t struct_size;
    enum hr_user_status status;
    const struct hr_permissions *permissions; /* not in an update */
    const struct hr_pair *extra;              /* options by key */
    size_t extra_count;
};

struct hr_user_info {
    const struct hr_user_info *next;
    uint32_t id;
    const char *name;
    uint64_t created_us;
    enum hr_user_status status;
    const struct hr_permissions *permissions; /* NULL if it has none, and in a list */
    struct hr_pairs options;
};

/* `out` may be NULL. */
HR_API enum hr_status hr_user_create(struct hr_client *client, const char *name,
                                     const char *password, const struct hr_user_options *options,
                                     const struct hr_user_info **out, struct hr_error *err);
HR_API enum hr_status hr_user_get(struct hr_client *client, struct hr_ref user,
                                  const struct hr_user_info **out, struct hr_error *err);
HR_API enum hr_status hr_user_list(struct hr_client *client, const struct hr_user_info **out,
                                   struct hr_error *err);

/* A NULL `name` keeps the name. A client that changes its own user's name or password reconnects
 * with the new one. */
HR_API enum hr_status hr_user_update(struct hr_client *client, struct hr_ref user, const char *name,
                                     const struct hr_user_options *options, struct hr_error *err);
HR_API enum hr_status hr_user_change_password(struct hr_client *client, struct hr_ref user,
                                              const char *current, const char *password,
                                              struct hr_error *err);

/* Replaces them all. NULL takes them all away. */
HR_API enum hr_status hr_user_set_permissions(struct hr_client *client, struct hr_ref user,
                                              const struct hr_permissions *permissions,
                                              struct hr_error *err);
HR_API enum hr_status hr_user_delete(struct hr_client *client, struct hr_ref user,
                                     struct hr_error *err);

/* Tokens, of the user that is logged in. */

struct hr_token_info {
    const struct hr_token_info *next;
    const char *name;
    uint64_t expires_us; /* since 1970, or HR_UNLIMITED */
};

struct hr_token {
    char text[256]; /* terminated */
};

/* The server shows a token only this once. A lifetime of 0 or HR_UNLIMITED has no end. */
HR_API enum hr_status hr_token_create(struct hr_client *client, const char *name,
                                      uint64_t lifetime_us, struct hr_token *out,
                                      struct hr_error *err);
HR_API enum hr_status hr_token_list(struct hr_client *client, const struct hr_token_info **out,
                                    struct hr_error *err);
HR_API enum hr_status hr_token_delete(struct hr_client *client, const char *name,
                                      struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
