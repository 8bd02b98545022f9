/* The result of each session's last offset commit in one partition, for its retries. Only the
 * latest sessions are kept, and only in memory. Zeroed memory is an empty table. It has no lock. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct commit_receipt {
    uint64_t session, number;
    enum hr_status status; /* HR_CANCELLED while it is under way */
};

struct receipts {
    struct commit_receipt *items; /* oldest first */
    size_t count, capacity;
};

/* True if the request is to be carried out, and then settled. Otherwise `out` is its answer. */
MUST_USE bool receipts_begin(struct receipts *receipts, struct commit_receipt request,
                             enum hr_status *out, struct hr_error *err);

/* After a failure of the machine, a retry is carried out anew. */
void receipts_settle(struct receipts *receipts, struct commit_receipt result);

void receipts_free(struct receipts *receipts);
