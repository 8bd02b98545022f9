/* Blocks of pairs in Iggy's JSON: the options of a resource, and a message's headers. */
#pragma once

#include "model/pairs.h"
#include "json/shape.h"

/* The words of the first are in the order of enum value_kind. */
extern const struct shape shape_value_kind, shape_options, shape_headers;

/* One map for both blocks, with each value as text. */
void json_put_options(struct buffer *out, const char *key, struct bytes explicit,
                      struct bytes derived);

/* A list of pairs; or the block in base64 if it is not one, as when a client has encrypted it. */
void json_put_headers(struct buffer *out, const char *key, struct bytes block);

/* Each appends the block for a value that has passed shape_check(), or for NULL. An option is text,
 * a flag or a number, and the options are a map of them. */
MUST_USE enum hr_status json_read_option(const char *key, struct json_object *value,
                                         struct buffer *block, struct hr_error *err);
MUST_USE enum hr_status json_read_options(struct json_object *value, struct buffer *block,
                                          struct hr_error *err);
MUST_USE enum hr_status json_read_headers(struct json_object *value, struct buffer *block,
                                          struct hr_error *err);
