/* The Kafka record that an Iggy message carries, by the conventions that docs/kafka.md lists. */
#pragma once

#include "base/reader.h"

/* The names of the message's headers. */
#define GATEWAY_MARKER "kafka.v"
#define GATEWAY_KEY "kafka.key"
#define GATEWAY_VALUE "kafka.value"
#define GATEWAY_TIME "kafka.ts"
#define GATEWAY_WRAPPED "kafka.envelope"
#define GATEWAY_PREFIX "kafka.h." /* of a record's headers */

#define GATEWAY_ONE "\x01" /* the value of the marker, and of the header that says "wrapped" */

enum { WRAPPED_HAS_KEY = 1, WRAPPED_HAS_VALUE = 2 };

/* It points into the message. */
struct carried_record {
    struct bytes key, value; /* with NULL for null */
    bool has_time, is_wrapped;
    int64_t time_ms;
    struct reader wrapped_headers;
};

/* False unless the message has the marker, and keeps to what that promises. */
MUST_USE bool carried_record_read(struct bytes headers, struct bytes payload,
                                  struct carried_record *out);

MUST_USE bool carried_record_next_wrapped(struct reader *headers, struct bytes *name,
                                          struct bytes *value);
