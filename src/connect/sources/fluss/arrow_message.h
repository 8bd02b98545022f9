/* One Arrow IPC message of the type RecordBatch: where its parts lie. No I/O. */
#pragma once

#include "connect/sources/fluss/inflater.h"

enum { ARROW_NODE_SIZE = 16, ARROW_BUFFER_SIZE = 16 };

/* The ranges point into the input. */
struct arrow_message {
    uint64_t row_count;
    struct bytes nodes;   /* for each array, parents first: u64 length, u64 count of nulls */
    struct bytes buffers; /* u64 offset in the body, u64 size */
    struct bytes body;
    enum arrow_codec codec;
};

MUST_USE enum hr_status arrow_message_parse(struct bytes input, struct arrow_message *out,
                                            struct hr_error *err);
