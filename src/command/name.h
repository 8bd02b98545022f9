/* How the command line names a stream, topic, group, consumer or user.
 *
 * A word is a name even if it is all digits, so that a script can never hit another's data through
 * a name that looks like an id. "@7" is the id 7. A backslash makes the /, @ or \ after it plain.
 */
#pragma once

#include <headrace/client.h>

#include "base/error.h"

struct name {
    char text[256]; /* "@7" for an id; empty if none was given */
    bool is_id;
    uint32_t id;
};

static inline struct hr_ref name_ref(const struct name *name)
{
    return name->is_id ? hr_by_id(name->id) : hr_by_name(name->text);
}

static inline bool name_is_given(const struct name *name)
{
    return name->text[0] != '\0';
}

/* `what` is such as "group", for errors. */
MUST_USE enum hr_status name_parse(const char *word, const char *what, struct name *out,
                                   struct hr_error *err);

/* STREAM or STREAM/TOPIC, which is split at its first plain slash. */
MUST_USE enum hr_status name_parse_path(const char *word, struct name *stream, struct name *topic,
                                        struct hr_error *err);

/* Refuses an id where something is to get a name. */
MUST_USE enum hr_status name_check_new(const struct name *name, struct hr_error *err);

/* The word that parses back to `stream`, or with a `topic` that is not NULL to both. */
struct name_path {
    char text[4 * 256];
};
struct name_path name_path(struct hr_ref stream, const struct hr_ref *topic);
