/* The one batch that a benchmark sends over and over, and the check of what comes back.
 *
 * Its payloads are the same in every run, neither compress nor resemble each other, and a message's
 * offset tells which of them it must be. */
#pragma once

#include <headrace/headrace.h>

#include "base/error.h"

struct sample {
    struct hr_batch *batch;
    uint8_t *payloads;
    struct sample_ends *ends; /* of each payload, so that the quick check stays in the cache */
    size_t message_size;
    uint32_t count;
};

/* HR_TOO_LARGE if the messages do not fit into a batch. Call sample_free() even on failure. */
MUST_USE enum hr_status sample_build(struct sample *sample, size_t message_size, uint32_t count,
                                     struct hr_error *err);
void sample_free(struct sample *sample);

/* Checks that `polled` runs without a gap from `offset`. Unless `whole`, it compares only the first
 * and last eight bytes of each payload. */
MUST_USE enum hr_status sample_check(const struct sample *sample, struct hr_polled *polled,
                                     uint64_t offset, bool whole, struct hr_error *err);
