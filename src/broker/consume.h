/* Polling, and consumers' offsets. An offset here is always the next one to read. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "broker/handover.h"
#include "broker/offset_log.h"
#include "log/cursor.h"

/* What a client must have seen last, for a position of its own to count. 0 is any. */
struct seat_fence {
    uint64_t incarnation;      /* the id of the partition's log */
    uint64_t owner_generation; /* the operation that gave it to this member of the group */
};

/* What it is told with a reply. */
struct seat_context {
    struct seat_fence fence;
    uint64_t op;
};

/* A consumer on a partition. Without one named, that is partition 0, except that a group's member
 * polls those that it owns in turn. */
struct seat {
    struct place place;
    struct consumer consumer;
    bool has_partition;
    uint32_t partition;
    struct seat_fence fence;
};

/* The broker's own: a seat once it is found. */
struct taken_seat {
    struct partition *partition;
    struct consumer_key key;
    bool in_group;
    struct seat_context context;
};

/* The part of a batch that a poll wants, and what it got. */
struct portion {
    uint64_t from_offset;
    uint32_t count_max;
    size_t bytes_max;
    bool must_progress; /* take one message even if it is larger than that */

    uint32_t count;
    uint64_t next_offset; /* the batch's end, if nothing of it is left */
};

struct broker_poll {
    struct broker_call call;
    struct seat seat;
    enum poll_from from;
    uint64_t value; /* the offset or the time */
    uint32_t count_max;
    bool auto_commit;
    bool wants_empty_batches; /* to be encoded too */
    bool has_progressed;      /* elsewhere, so that not even its first message may pass the limit */

    /* Adds a portion of the cursor's batch to `out` in the caller's format, on any thread. If it
     * fails, it must add nothing. */
    enum hr_status (*encode)(struct broker_poll *poll, struct cursor *cursor,
                             struct portion *portion);
    struct output *out;
    size_t bytes_max; /* of `out`, extents included */

    /* Results. */
    uint32_t partition_id;
    uint64_t end_offset;
    uint32_t count;

    /* The broker's own. */
    struct taken_seat taken;
    struct seek seek;
    size_t out_start, bytes_added;
    uint64_t position_version;
    bool is_full;
    struct offset_write write;
};

/* Never waits for messages. A member that may not poll the partition gets HR_PARTITION_NOT_OWNED.
 * Damage ends a poll early, and fails only one that would begin with it. */
void broker_poll(struct broker_poll *poll);

struct offset_reading {
    uint32_t partition_id;
    uint64_t end_offset;
    struct stored_offset stored;
};

MUST_USE enum hr_status broker_get_offset(struct broker_client *client, const struct seat *seat,
                                          struct offset_reading *out, struct hr_error *err);

struct broker_commit {
    struct broker_call call;
    struct seat seat;
    struct stored_offset value; /* may go back; one that does not exist deletes */
    uint64_t request_number;    /* in the session, or 0; a retry then gets the first result */

    /* The broker's own. */
    struct taken_seat taken;
    struct partition *noted_in; /* a reference, while it has a receipt to settle */
    uint64_t session;
    bool frees_partition;
    struct handover_job job;
    struct offset_write write;
};

/* For a group, only the partition's owner may. */
void broker_commit(struct broker_commit *commit);
