/* A user's permissions and status in Iggy's JSON. */
#pragma once

#include "model/permissions.h"
#include "json/shape.h"

extern const struct shape shape_permissions;

/* Its words are in the order of their codes. */
extern const struct shape shape_user_status;

/* NULL becomes null. */
void json_put_permissions(struct buffer *out, const char *key,
                          const struct permissions *permissions);

/* Appends the binary form of a value that has passed shape_check(). */
MUST_USE enum hr_status json_read_permissions(struct json_object *value, struct buffer *encoded,
                                              struct hr_error *err);
