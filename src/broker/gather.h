/* Polls that wait for enough messages, and then read from several partitions at once. They sleep
 * and wake as a fetch does. */
#pragma once

#include "broker/fetch.h"

/* One partition, beside the fetch's entry of the same index. */
struct gather_target {
    enum poll_from from;
    uint64_t value;
    struct seat_fence fence;
    size_t bytes_max;

    /* Results. */
    enum hr_status status;
    bool is_ready;  /* it had messages when they were last counted */
    bool is_barred; /* by its first message, for which there was no room */
    uint32_t count;
    uint64_t next_offset, end_offset;
    struct seat_context context;
    struct output out; /* the caller frees it */

    /* The broker's own. */
    uint64_t barren_below; /* from its start to there, it has only batches without messages */
};

struct broker_gather {
    /* Of its poll, the caller sets the call, the seat's place and consumer, `auto_commit` and
     * `encode`; of each entry, the partition. */
    struct broker_fetch fetch;
    struct gather_target *targets;
    uint32_t count_min, count_max; /* these three are for all targets together */
    size_t bytes_max;
    bool only_counts;    /* so as to say which are ready */
    bool keeps_to_limit; /* even with a first message that is larger */

    /* The broker's own. */
    uint32_t count, ready_left;
    size_t bytes;
};

/* Done once the targets have `count_min` messages or `bytes_max` together, or one has failed, or it
 * may not wait. The call fails only for what concerns them all. */
void broker_gather(struct broker_gather *gather);
