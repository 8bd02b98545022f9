/* A place in a partition, as a person writes it. */
#pragma once

#include <headrace/cuts.h>

#include "command/name.h"

#define POSITION_TIME_HELP \
    "2026-03-01T09:30:00Z, a date (from midnight UTC), or a duration ago such as 15m."
#define POSITION_HELP \
    "earliest, latest, an offset, cut:GROUP[:EPOCH], or a time: " POSITION_TIME_HELP

#define POSITION_CUT "cut:"

struct position {
    enum hr_poll_from from; /* HR_FROM_FIRST, HR_FROM_END, HR_FROM_OFFSET or HR_FROM_TIME */
    uint64_t value;
    struct name barrier; /* if it is given, this is a cut, and the two above are zero */
    int64_t epoch;
};

static inline bool position_is_cut(const struct position *position)
{
    return name_is_given(&position->barrier);
}

static inline struct hr_cut_ref position_cut(const struct position *position)
{
    return hr_cut_by_epoch(position->barrier.text, position->epoch);
}

MUST_USE enum hr_status position_parse(const char *text, const char *flag, struct position *out,
                                       struct hr_error *err);

/* Only a time. */
MUST_USE enum hr_status position_parse_time(const char *text, const char *flag, uint64_t *out_us,
                                            struct hr_error *err);
