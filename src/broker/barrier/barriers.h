/* Barrier groups and their cuts, for the front ends. Requests take turns on one thread.
 *
 * A cut is causally consistent: if one write was acknowledged, or could be read, before another was
 * sent, it never holds the second without the first. Stored offsets count as writes. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "model/cuts.h"

enum cut_result { CUT_COMPLETE, CUT_PARTIAL, CUT_FAILED, CUT_RESULT_COUNT };

enum barrier_verb {
    BARRIER_DEFINE,   /* creates a group or replaces its definition; gives its description */
    BARRIER_DELETE,   /* with its cuts */
    BARRIER_DESCRIBE, /* one group, or with an empty name all, in the order of their names */
    BARRIER_TRIGGER,  /* gives the cut once it is durably published, also a partial one */
    BARRIER_LIST,     /* the retained cuts from `epoch` on, oldest first, partial ones too */
    /* The offsets of one topic in the cut of `epoch`, or for 0 in the newest complete one. Unlike
     * the others, which are for those who manage the server, it needs only the right to consume. */
    BARRIER_LOCATE,
};

struct barrier_topic {
    struct bytes stream, topic; /* empty if it has been deleted */
    struct bytes kafka_name;
};

struct barrier_description {
    struct bytes name;
    struct barrier_topic *topics;
    uint32_t topic_count;
    uint64_t interval_us;
    uint32_t retained_cuts;
    bool pins;
    int64_t last_epoch, last_complete_epoch; /* 0 for none */
    uint32_t cut_count;
};

/* One that was added to its topic after the cut has offset 0. */
struct located_partition {
    uint64_t offset;
    uint64_t start; /* of its log now: if that is higher, what followed the cut is partly gone */
};

struct broker_barrier {
    struct broker_call call;
    enum barrier_verb verb;
    struct bytes group;

    const struct place *topics; /* a definition's, or the one to locate */
    uint32_t topic_count;
    uint64_t interval_us; /* 0 for none */
    uint32_t retained_cuts;
    bool pins;

    int64_t epoch;       /* locating leaves the one that it found */
    uint32_t count_max;  /* of a list, which also ends once it has passed some megabytes */
    bool with_consumers; /* in a list */

    /* Results. The caller frees the arena, whatever the status, and may use it beforehand. */
    struct arena arena;
    struct barrier_description *groups;
    struct cut *cuts;
    struct located_partition *partitions; /* by id */
    uint32_t count;                       /* of whichever of those the verb gives */
};

void broker_barrier(struct broker_barrier *request);
