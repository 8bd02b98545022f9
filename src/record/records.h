/* The records of a stored batch as Kafka knows them, whichever encoding the batch has. An Iggy
 * message is read as Iggy's Kafka gateway reads it. All ranges point into the body, or into what
 * was inflated from it; a range whose `data` is NULL is null, which differs from empty. */
#pragma once

#include "base/reader.h"
#include "record/envelope.h"

enum { RECORD_NO_TIME = -1, RECORD_HEADERS_MAX = 65536 };

/* As an envelope holds it, with room for the time deltas of Iggy's encoding. */
static inline int64_t record_time_us(int64_t time_ms)
{
    return MIN(MAX(time_ms, RECORD_NO_TIME), (INT64_MAX - UINT32_MAX) / 1000) * 1000;
}

/* Walk a copy. */
struct record_headers {
    enum {
        HEADERS_KAFKA,
        HEADERS_IGGY,     /* every pair with a key of UTF-8 */
        HEADERS_PREFIXED, /* the pairs that the gateway made of Kafka's headers */
        HEADERS_WRAPPED,  /* in the gateway's envelope */
    } form;
    struct reader encoded;
};

MUST_USE bool record_next_header(struct record_headers *headers, struct bytes *name,
                                 struct bytes *value);

struct record {
    uint32_t offset_delta;
    int64_t time_ms;
    struct bytes key, value;
    struct record_headers headers;
    struct bytes encoded; /* all of it, in the batch's own encoding */
};

struct records {
    struct reader encoded; /* fails at a malformed record */
    uint8_t encoding;
    int64_t base_time; /* in the encoding's own unit */
    uint64_t append_time_us;
    struct buffer inflated;
    size_t header_count; /* of the records read so far, in Kafka's encoding */
};

/* `body` is the whole body, or for Iggy's encoding any run of its frames. Close it whatever the
 * result. */
MUST_USE enum hr_status records_open(struct records *records, const struct envelope *batch,
                                     struct bytes body, struct hr_error *err);

/* The same, but HR_TOO_LARGE if the body inflates to more than this. */
MUST_USE enum hr_status records_open_within(struct records *records, const struct envelope *batch,
                                            struct bytes body, size_t inflated_bytes_max,
                                            struct hr_error *err);

/* False at the end, and at a malformed record. */
MUST_USE bool records_next(struct records *records, struct record *out);

/* HR_DAMAGED if a record was malformed, and else `status`. */
enum hr_status records_close(struct records *records, enum hr_status status, struct hr_error *err);
