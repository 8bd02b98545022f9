/* What a log remembers of its producers, in order to know a retry. Zeroed memory is an empty table.
 * It has no lock.
 *
 * A producer of Iggy batches numbers them, perhaps with gaps, and only its last can be repeated.
 * One of Kafka batches numbers its records without gaps, within an epoch, and any of its last five
 * can. So does an idempotent one of Iggy 0.10.
 *
 * It is bounded, so it forgets. It then notes how new the newest forgotten batch was, and refuses a
 * retry that could be that one. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "record/envelope.h"

enum { PRODUCERS_MAX = 4096, PRODUCERS_REFUSALS_MAX = 8 };

/* The two highest bits of an id keep the kinds apart. With neither it is Kafka's, and with the
 * highest it counts batches: our own client's, which is random, or a session's. */
#define PRODUCER_OF_IGGY_0_10 (UINT64_C(1) << 62)
#define PRODUCER_OF_SESSION (UINT64_C(3) << 62)

#define PRODUCER_EXPIRY_US (UINT64_C(24) * 3600 * 1000 * 1000)

struct producers {
    struct map by_id;      /* the one that has been silent longest comes first */
    uint64_t forgotten_us; /* an append time, or 0 */

    /* The latest of producers that could skip ahead, whose next batch must be this one again. */
    struct refusals {
        struct refusal {
            uint64_t id; /* 0 if unused */
            uint32_t epoch, sequence;
        } latest[PRODUCERS_REFUSALS_MAX];
        unsigned count;
    } refusals;
};

/* HR_OK for a batch to append, and for a repeated one, whose offset it then gives; else that is
 * UINT64_MAX. `not_before_us` is 0 unless an earlier attempt may have been stored since that time.
 */
MUST_USE enum hr_status producers_judge(struct producers *producers, const struct envelope *batch,
                                        uint64_t not_before_us, uint64_t *out_offset,
                                        struct hr_error *err);

/* For a batch that a fault has kept out, so that those behind it cannot overtake its retry. It
 * needs no memory. */
void producers_note_refusal(struct producers *producers, const struct envelope *batch);

/* Whether `batch` is certain to be new if `previous`, of the same producer, is. */
bool producers_is_next(const struct envelope *previous, const struct envelope *batch);

/* After a start, as acknowledged batches may have been lost: lets each producer skip ahead once. */
void producers_allow_gaps(struct producers *producers);

/* Before a batch is written, so that noting it cannot fail. False if out of memory. */
MUST_USE bool producers_make_room(struct producers *producers, uint64_t id);

/* For each batch with a producer, in the log's order. False if out of memory. */
bool producers_note(struct producers *producers, const struct envelope *batch);

/* Batches up to this append time may be unknown to it. */
void producers_doubt(struct producers *producers, uint64_t time_us);

/* Forgets those whose last batch is that old, or begins at this offset or later. */
void producers_expire(struct producers *producers, uint64_t now_us);
void producers_forget_from(struct producers *producers, uint64_t offset);

bool producers_is_empty(const struct producers *producers);

void producers_encode(const struct producers *producers, struct buffer *out);

/* Into an empty table. It leaves what follows. False if out of memory. */
MUST_USE bool producers_decode(struct producers *producers, struct reader *encoded);

/* Leaves it empty. */
void producers_free(struct producers *producers);
