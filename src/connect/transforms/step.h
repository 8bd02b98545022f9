/* One transform: a change to the list of a payload's fields. */
#pragma once

#include "connect/config_tree.h"

struct json_field {
    struct bytes name;       /* what the key stands for */
    struct bytes key, value; /* JSON */
};

/* The outermost object of one payload. A name may occur more than once. */
struct json_fields {
    struct json_field *items;
    size_t count, capacity;
    struct arena arena;    /* for what lasts as long as the payload */
    struct buffer scratch; /* for any step, during its turn */
};

/* `state` lies in the arena of all the steps. */
struct step_kind {
    size_t state_size;
    enum hr_status (*read)(struct config_tree *tree, const struct config_node *node,
                           struct arena *arena, void *state, struct hr_error *err);
    enum hr_status (*apply)(void *state, struct json_fields *fields, struct hr_error *err);
    void (*close)(void *state); /* optional; also after `read` has failed */
};

extern const struct step_kind add_fields_step, delete_fields_step, rename_fields_step,
    filter_fields_step;

/* fields.c. */

MUST_USE enum hr_status fields_append(struct json_fields *fields, struct json_field field,
                                      struct hr_error *err);

/* The text of a JSON string. It may lie in `scratch`, which may have failed. */
struct bytes fields_unquote(struct json_fields *fields, struct bytes string);

/* A field without a value. Lack of memory fails the arena. */
struct json_field fields_named(struct arena *arena, struct bytes name);

/* The JSON for a value of the config. */
MUST_USE enum hr_status fields_read_value(struct config_tree *tree, const struct config_node *node,
                                          struct arena *arena, struct bytes *out,
                                          struct hr_error *err);

/* The same, but a map can only be a reference, and a list is refused. */
MUST_USE enum hr_status fields_read_scalar(struct config_tree *tree, const struct config_node *node,
                                           struct arena *arena, struct bytes *out,
                                           struct hr_error *err);
