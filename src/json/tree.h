/* JSON from outside, as a tree of json-c. It may hold secrets, so no error repeats any of it, and
 * its text is wiped before its memory is freed. */
#pragma once

#include <json.h>

#include "base/buffer.h"
#include "base/error.h"

/* A tree takes far more memory than its text, so its values are counted too. */
enum { JSON_DEPTH_MAX = 16, JSON_VALUES_MAX = 100000 };

/* `text` must be one object. HR_TOO_LARGE for too many values. */
MUST_USE enum hr_status json_tree_parse(struct bytes text, struct json_object **out,
                                        struct hr_error *err);

/* HR_MALFORMED if an object in `text`, of which `tree` was made, has a key twice. */
MUST_USE enum hr_status json_tree_refuse_repeats(struct bytes text, struct json_object *tree,
                                                 struct hr_error *err);

/* Accepts NULL. */
void json_tree_free(struct json_object *tree);

/* These take a member that is missing, or null, as NULL, empty, 0 or false. `object` may be NULL.
 */
struct json_object *json_get(struct json_object *object, const char *key);
struct bytes json_get_text(struct json_object *object, const char *key);
uint64_t json_get_number(struct json_object *object, const char *key);
bool json_get_bool(struct json_object *object, const char *key);

uint64_t json_get_number_or(struct json_object *object, const char *key, uint64_t otherwise);

/* Empty unless it is a string. */
struct bytes json_text_of(struct json_object *value);

/* Appends what a string in standard, padded base64 stands for. False if it is not one; lack of
 * memory fails `out`. */
MUST_USE bool json_decode_base64(struct json_object *value, struct buffer *out);

/* `object` may be NULL. */
#define JSON_EACH(entry, object)                                                      \
    for (struct lh_entry * (entry) =                                                  \
             (object) != NULL ? lh_table_head(json_object_get_object(object)) : NULL; \
         (entry) != NULL; (entry) = lh_entry_next(entry))

static inline const char *json_entry_key(const struct lh_entry *entry)
{
    return lh_entry_k(entry);
}

static inline struct json_object *json_entry_value(const struct lh_entry *entry)
{
    return lh_entry_v(entry);
}
