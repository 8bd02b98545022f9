/* What the files of the consumer share.
 *
 * The caller's thread hands out messages and says when it wants more (consumer.c). The runtime's
 * thread then joins, finds positions and reads, a step at a time (follow.c, position.c), and stores
 * offsets beside that (commit.c). Nothing is read ahead, so a partition that the group takes away
 * has no messages left here.
 *
 * Every offset in here is the next to read, and so one above the message's; 0 stands for none. */
#pragma once

#include <headrace/consumer.h>

#include "base/map.h"
#include "client/counting.h"
#include "client/polled.h"

/* What has yet to be asked before a partition can be read, in this order. */
enum place_need {
    NEED_STORED = 1 << 0,
    NEED_START = 1 << 1, /* or once it has started, whether its log is still the same */
    NEED_END = 1 << 2,
};

/* A partition that the consumer has, or has had. */
struct place {
    struct map_entry entry;
    struct list link; /* among the assigned */
    uint32_t id;
    unsigned needs;
    bool is_storing;
    bool is_overdue;    /* a commit came meanwhile */
    bool may_have_heir; /* it was out of the group, and has not seen the stored offset since */

    bool has_started, has_read;
    bool is_pinned; /* by the caller, perhaps beyond the end; until it has read */
    uint64_t seeks;
    uint64_t next;
    uint64_t last_time_us; /* all from `next` on was appended at this time or later; or 0 */
    uint64_t skip_before_us;
    uint64_t end; /* at which to stop, or UINT64_MAX */

    uint64_t handed_out, done, stored;
    uint64_t settled; /* `done` is to be stored once it is above this */
};

struct hr_consumer {
    /* Constant. */
    struct hr_client client; /* with a reference to the session */
    struct hr_consumer_options options;
    struct hr_topic_ref topic_ref;
    struct hr_ref own_ref;
    struct iggy_target target;
    bool has_offsets, is_in_group;
    char names[3][NAME_BYTES_MAX + 1];
    const struct hr_cut_location_info *from_cut; /* or NULL */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct map places;
    struct list assigned; /* the one that was read last comes last */
    bool has_end;         /* at `until_cut`, or if that is NULL where each partition ends */
    const struct hr_cut_location_info *until_cut;

    struct hr_polled *polled; /* only the caller's thread frees it */
    struct place *polled_place;
    uint64_t polled_seeks;
    bool is_processing; /* the message last handed out is not done yet */
    bool is_wanted;     /* the caller has asked for more, and has had neither that nor an error */
    bool is_started, is_ended, is_interrupted, is_closing;
    struct hr_error error; /* for the caller, or HR_OK */
    hr_ready_callback *on_ready;
    void *ready_context;

    bool must_create, must_join, must_sync, must_verify, has_joined, has_version;
    uint64_t version;                        /* of the topic and group, from Headrace */
    uint32_t partition_count, initial_count; /* the second is UINT32_MAX until it is known */
    unsigned setbacks;                       /* since it last read */
    uint64_t setback_us;
    size_t empty_polls;          /* in a row */
    uint64_t resume_us, sync_us; /* when to read again, and to ask Iggy for news */
    struct list errands;         /* in flight */
    size_t step_count;           /* of those, all but the stores */
    struct errand *fetch;        /* the one that the server may be holding */
    bool is_fetch_stale;         /* it asks for a position that has moved */

    uint64_t done_count;
    uint64_t commit_us; /* when to store what is done, or UINT64_MAX */

    struct timer *timer;
    struct task task;
    bool is_posted;
};

static inline struct place *place_of(struct list *link)
{
    return CONTAINER_OF(link, struct place, link);
}

/* Needs the lock. `error` is NULL for success. */
typedef void errand_conclusion(struct hr_consumer *consumer, struct errand *errand,
                               const struct hr_error *error);

/* One request of the runtime's thread. It outlives a consumer that is closed. */
struct errand {
    union {
        struct request request;
        struct counting counting;
    };
    struct list link;
    struct hr_consumer *consumer; /* or NULL */
    errand_conclusion *conclude;
    bool is_step;
    struct place *place;
    uint64_t seeks; /* of the place, when it was asked */

    /* For the reply, and from it. */
    uint32_t count;
    bool verifies;
    uint64_t number; /* an offset, or a version */
    uint32_t partition_count;
    bool is_empty;
    struct buffer partitions;
    struct hr_polled *polled;
};

/* Unless a comment says otherwise, everything below needs the lock. */

/* errand.c; the runtime's thread. */

/* `kind` has errand_finish() as its `finish`, and is NULL if the caller sets the request up. NULL
 * if out of memory, which the consumer is told. */
struct errand *errand_new(struct hr_consumer *consumer, const struct request_kind *kind,
                          errand_conclusion *conclude, struct place *place);
void errand_submit(struct errand *errand);
void errand_finish(struct request *request, const struct hr_error *error);

/* Submits a poll of one place. */
void errand_poll(struct hr_consumer *consumer, struct place *place, struct iggy_poll_query query,
                 errand_conclusion *conclude);

/* follow.c */

/* Has the runtime's thread call consumer_advance(). Any thread. */
void consumer_wake(struct hr_consumer *consumer);

/* After the caller has moved a position or an end. Any thread. */
void consumer_look_again(struct hr_consumer *consumer);

/* Whether the caller has anything to come back for. */
bool consumer_has_news(const struct hr_consumer *consumer);

/* Does all that has become possible, and lets go of the lock. */
void consumer_advance(struct hr_consumer *consumer);

/* A step has failed: tries again, or tells the caller. */
void consumer_fail(struct hr_consumer *consumer, const struct hr_error *error);

/* position.c */

struct place *place_find(const struct hr_consumer *consumer, uint32_t id);

/* NULL if out of memory. */
struct place *place_find_or_add(struct hr_consumer *consumer, uint32_t id);

/* Moves it for the caller. Any thread. */
void place_seek(struct hr_consumer *consumer, struct place *place, uint64_t next);

/* Gives it the consumer's end. */
void place_set_end(const struct hr_consumer *consumer, struct place *place);

/* Holds their stores back, which could undo those of another member. Any thread. */
void places_note_rejoin(struct hr_consumer *consumer);

/* Asks about places that cannot be read yet. False if there is none. */
bool places_ask(struct hr_consumer *consumer);

/* commit.c */

/* All before `next` in the place is to be stored. Any thread. */
void commit_note(struct hr_consumer *consumer, struct place *place, uint64_t next, bool at_once);

/* Stores what is due in the background. */
void commit_advance(struct hr_consumer *consumer, uint64_t now_us);

/* Stores what has been handed out, or else what is done, and waits. Takes the lock itself. */
enum hr_status commit_all(struct hr_consumer *consumer, bool handed_out, struct hr_error *err);

/* Stores a cut in the assigned places, and waits. Takes the lock itself. */
enum hr_status commit_location(struct hr_consumer *consumer,
                               const struct hr_cut_location_info *location, struct hr_error *err);

/* Whether this thread may store offsets for the consumer, which may be NULL. Needs no lock. */
enum hr_status commit_check(const struct hr_consumer *consumer, struct hr_error *err);

/* cuts.c; these need no lock. */

/* Finds the cuts that its options name, before it starts. */
enum hr_status consumer_locate_ends(struct hr_consumer *consumer, struct hr_client *client,
                                    struct hr_error *err);

/* 0 in a partition that is younger than the location. */
uint64_t location_offset(const struct hr_cut_location_info *location, uint32_t id);

/* Fails if some of what followed the cut in this partition has been removed. */
enum hr_status location_check_retained(const struct hr_cut_location_info *location, uint32_t id,
                                       struct hr_error *err);
