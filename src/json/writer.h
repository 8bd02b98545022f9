/* Writes JSON straight into a buffer, with no tree. The buffer's last byte says whether a comma is
 * due, so there is no other state, and a buffer may be cut back to any earlier size.
 *
 * `key` is a member's name that needs no escaping. It is NULL for an array's element, for the
 * outermost value, and after json_put_key(). */
#pragma once

#include "base/buffer.h"

void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);

/* A name that may hold anything. */
void json_put_key(struct buffer *out, struct bytes key);

void json_put_null(struct buffer *out, const char *key);
void json_put_bool(struct buffer *out, const char *key, bool value);
void json_put_number(struct buffer *out, const char *key, uint64_t value);
void json_put_u128(struct buffer *out, const char *key, struct u128 value);

/* A value that is JSON already. */
void json_put_written(struct buffer *out, const char *key, struct bytes json);

/* With two decimals. */
void json_put_real(struct buffer *out, const char *key, double value);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_put_text(struct buffer *out, const char *key, struct bytes text);

/* NULL becomes null. */
void json_put_string(struct buffer *out, const char *key, const char *text);

void json_put_base64(struct buffer *out, const char *key, struct bytes data);
