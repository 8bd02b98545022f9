/* A place between two batches of a segment, with a summary of all that lies before it there. An
 * index entry, a segment's durable point and its end are all marks. */
#pragma once

#include "base/reader.h"
#include "record/envelope.h"

/* No batch begins above INT64_MAX. */
#define LOG_END_MAX ((uint64_t)INT64_MAX + UINT32_MAX)

enum { MARK_BYTES = 40, SEGMENT_HEADER_BYTES = 8192 };

struct mark {
    uint64_t offset; /* no batch after the mark begins below it */
    uint64_t records;
    uint64_t append_time_us; /* of the last batch */
    int64_t max_record_time_us;
    uint32_t position;
    uint32_t leader_epoch; /* of the last batch */
};

/* Before the first batch of the segment with this base offset. */
struct mark mark_first(uint64_t base);

struct mark mark_after(struct mark before, const struct envelope *batch);

void mark_encode(const struct mark *mark, uint8_t out[MARK_BYTES]);
struct mark mark_decode(const uint8_t in[MARK_BYTES]);

/* Whether a segment with this base could have it. Every batch takes bytes, and an offset. */
bool mark_is_possible(const struct mark *mark, uint64_t base);

/* Something to look for in a log: the first batch that ... */
struct seek {
    enum {
        SEEK_OFFSET,      /* ends above `value` */
        SEEK_APPEND_TIME, /* was appended at `value` or later */
        SEEK_RECORD_TIME, /* has a record of `value` or later, or follows a trimmed one that has */
        SEEK_EPOCH_END,   /* has a leader epoch above `value` */
    } key;
    uint64_t value;
};

/* Whether the batch sought lies before the mark. */
bool mark_is_past(const struct mark *mark, struct seek seek);
