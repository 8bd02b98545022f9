/* Iggy's messages have no key: it only picks their partition. So `produce` also keeps it in the
 * headers that stand for a Kafka record's, where `consume`, Kafka clients and compaction find it.
 */
#pragma once

#include <string.h>

#include <headrace/messages.h>

#include "record/gateway.h"
#include "support/settings.h"

/* The value of a --key-separator. A tab is hard to type, so "\t" stands for one. */
static inline struct bytes key_separator(const char *text)
{
    return bytes_of_text(strcmp(text, "\\t") == 0 ? "\t" : text);
}

/* The first `count` pairs are the user's. A message with a key has `keyed_count`, since a Kafka
 * client then sees only the copies of those that have the prefix. */
struct key_headers {
    struct hr_pair *pairs;
    size_t count, keyed_count;
    char (*prefixed_names)[UINT8_MAX];
};

/* Whether these --header values can go on a message with a key. */
MUST_USE enum hr_status key_headers_check(const struct settings_list *given, struct hr_error *err);

/* Borrows `given`. */
struct key_headers key_headers_make(const struct settings_list *given);
void key_headers_free(struct key_headers *headers);

/* Borrows `key` until the next call. */
void key_headers_set(struct key_headers *headers, struct bytes key);

/* The message as a Kafka client sees it. Only its key and value count; they point into it. */
struct record key_and_value_of(const struct hr_polled_message *message);
