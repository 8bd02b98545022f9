/* What a user may do: rights on everything, on single streams, and on single topics. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

/* In the order of their encoding. A stream's grant holds the last six, a topic's the last four. */
enum right {
    RIGHT_MANAGE_SERVERS = 1 << 0,
    RIGHT_READ_SERVERS = 1 << 1,
    RIGHT_MANAGE_USERS = 1 << 2,
    RIGHT_READ_USERS = 1 << 3,
    RIGHT_MANAGE_STREAMS = 1 << 4,
    RIGHT_READ_STREAMS = 1 << 5,
    RIGHT_MANAGE_TOPICS = 1 << 6,
    RIGHT_READ_TOPICS = 1 << 7,
    RIGHT_POLL = 1 << 8,
    RIGHT_SEND = 1 << 9,
    RIGHTS_ALL = (1 << 10) - 1,
};

/* In place of a stream's or topic's id: none in particular. */
#define SCOPE_WHOLE UINT32_MAX

struct grant {
    uint32_t stream;
    uint32_t topic; /* SCOPE_WHOLE for the stream's own grant, which comes before its topics' */
    unsigned rights;
};

/* Zeroed memory allows nothing. */
struct permissions {
    unsigned global;
    struct grant *grants; /* sorted and distinct */
    size_t grant_count;
};

/* Makes grants that were filled in by hand sorted and distinct. */
void permissions_sort_and_merge(struct permissions *permissions);

/* On success the caller frees `out`. */
MUST_USE enum hr_status permissions_decode(struct bytes encoded, struct permissions *out,
                                           struct hr_error *err);

/* Takes one encoded set off the reader, as it has no length in front. */
struct bytes permissions_read(struct reader *r);

void permissions_encode(const struct permissions *permissions, struct buffer *out);
void permissions_free(struct permissions *permissions);
bool permissions_equal(const struct permissions *a, const struct permissions *b);

/* All the rights that cover the scope, those of wider scopes included. */
unsigned permissions_rights(const struct permissions *permissions, uint32_t stream, uint32_t topic);

/* Removes the grants on a topic, or on a whole stream and its topics. True if there were any. */
bool permissions_forget(struct permissions *permissions, uint32_t stream, uint32_t topic);
