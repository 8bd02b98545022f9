/* A place in a partition, as a person writes it. */
#pragma once

#include <headrace/messages.h>

#include "base/error.h"

#define POSITION_TIME_HELP \
    "2026-03-01T09:30:00Z, a date (from midnight UTC), or a duration ago such as 15m."
#define POSITION_HELP "earliest, latest, an offset, or a time: " POSITION_TIME_HELP

struct position {
    enum hr_poll_from from; /* HR_FROM_FIRST, HR_FROM_END, HR_FROM_OFFSET or HR_FROM_TIME */
    uint64_t value;
};

MUST_USE enum hr_status position_parse(const char *text, const char *flag, struct position *out,
                                       struct hr_error *err);

/* Only a time. */
MUST_USE enum hr_status position_parse_time(const char *text, const char *flag, uint64_t *out_us,
                                            struct hr_error *err);
