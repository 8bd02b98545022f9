/* A user's rights as people write them: RIGHT[,RIGHT]...[:STREAM[/TOPIC]]. */
#pragma once

#include "command/show.h"

#define GRANTS_HELP                                                                       \
    "A GRANT is RIGHT[,RIGHT]... on the whole server, or is followed by :STREAM or by\n"  \
    ":STREAM/TOPIC. A right covers all that lies within, and managing implies reading.\n" \
    "\n"                                                                                  \
    "  On a topic    send, poll, read_topics, manage_topics\n"                            \
    "  On a stream   those, and read_streams, manage_streams\n"                           \
    "  On the server those, and read_users, manage_users, read_servers, manage_servers\n" \
    "  Anywhere      all\n"

/* Permissions that can be changed. Zeroed memory has none. */
struct grants {
    uint32_t global_rights;
    struct hr_grant *items;
    size_t count, capacity;
};

/* Checks the form alone. */
MUST_USE enum hr_status grants_check(const char *word, struct hr_error *err);

/* `from` may be NULL. */
MUST_USE enum hr_status grants_copy(struct grants *grants, const struct hr_permissions *from,
                                    struct hr_error *err);

/* These two look names up, and leave them in `call` for the wording of an error. Revoking reaches
 * all that lies within the place named, and fails if that changes nothing. */
MUST_USE enum hr_status grants_add(struct grants *grants, struct call *call, const char *word,
                                   struct hr_error *err);
MUST_USE enum hr_status grants_revoke(struct grants *grants, struct call *call, const char *word,
                                      struct hr_error *err);

/* Lasts until the next change. */
struct hr_permissions grants_view(const struct grants *grants);

void grants_free(struct grants *grants);

extern const struct field grant_columns[];

/* `permissions` may be NULL. A place whose name the caller may not read goes by its id. */
void grants_append(struct json_object *array, const struct call *call,
                   const struct hr_permissions *permissions);
