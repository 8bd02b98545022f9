/* Results as JSON, of which the tables for people are made too, so that the two cannot disagree.
 *
 * A function that is given a value takes it over. If memory runs out, the process ends. */
#pragma once

#include <json.h>

#include <headrace/value.h>

#include "base/buffer.h"

/* Returns `pointer` unless it is NULL. */
void *document_checked(void *pointer) __attribute__((returns_nonnull));

struct json_object *document_object(void);
struct json_object *document_array(void);

/* Bytes that are not UTF-8 become U+FFFD. */
struct json_object *document_text(struct bytes text);
struct json_object *document_base64(struct bytes data);

/* In decimal and as a string, since few readers of JSON keep such a number exact. */
struct json_object *document_u128(struct u128 number, bool is_signed);

/* A number, boolean or text as such, and all else in base64. `*kind` is set to its kind's name,
 * which is "raw" for the latter. */
struct json_object *document_value(struct hr_value value, const char **kind);

/* As document_value(), but NULL for no value and for the number that stands for "unlimited". */
struct json_object *document_option(struct hr_value value);

/* A NULL `value` is JSON's null. */
void put(struct json_object *object, const char *key, struct json_object *value);
void put_text(struct json_object *object, const char *key, const char *text);
void put_bool(struct json_object *object, const char *key, bool value);
void put_real(struct json_object *object, const char *key, double value);

/* UINT64_MAX, which stands for "unlimited" or "none", becomes null. */
void put_number(struct json_object *object, const char *key, uint64_t value);

/* Adds each option under its key. */
void put_options(struct json_object *object, struct hr_pairs pairs);

/* Each adds an empty value and lends it to the caller. */
struct json_object *put_object(struct json_object *object, const char *key);
struct json_object *put_array(struct json_object *object, const char *key);
struct json_object *append_object(struct json_object *array);

void append(struct json_object *array, struct json_object *value);

/* One line, without its end. Borrows `value`, and lasts as long as it. */
struct bytes document_format(struct json_object *value);

/* Adds that line, with the control characters that JSON allows escaped too. Borrows `value`. */
void document_add(struct buffer *out, struct json_object *value);

/* Writes it to standard output as one line. */
void document_print(struct json_object *value);
