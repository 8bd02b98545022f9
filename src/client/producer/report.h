/* Building an hr_report. */
#pragma once

#include <headrace/producer.h>

#include "client/producer/courier.h"

/* Zeroed memory is an empty report. One that reaches a caller lies at the start of a block from
 * malloc, which hr_report_free() frees. */
struct report {
    struct hr_report view;
    struct hr_error error;
    struct buffer receipts;
    struct hr_failure *last_failure;
    uint64_t kept_bytes; /* of failed messages */
};

/* Keeps the first cause. */
void report_fail(struct report *report, const struct hr_error *error, uint64_t count,
                 bool is_uncertain);

/* Room for this many calls of report_commit(). False if out of memory. */
MUST_USE bool report_reserve(struct report *report, size_t receipt_count);
void report_commit(struct report *report, const struct hr_receipt *receipt);

/* Counts a failure, and keeps its messages unless the report has `kept_bytes_max` already. */
void report_keep(struct report *report, const struct outcome *outcome, uint64_t kept_bytes_max);

/* Moves the failures into a report that has none. */
void report_take(struct report *report, struct report *from);

/* Frees what it holds, and leaves it empty. */
void report_clear(struct report *report);

/* NULL if out of memory, or if the outcome has no batch. */
struct hr_failure *failure_new(const struct outcome *outcome);
void failure_free(struct hr_failure *failure);
