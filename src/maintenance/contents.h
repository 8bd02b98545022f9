/* What a backup's files hold. The same checks run before they are written and after they are read.
 * The caller says where the bytes came from. */
#pragma once

#include "catalog/apply.h"
#include "maintenance/manifest.h"
#include "maintenance/observer.h"
#include "record/envelope.h"

/* Applies the rows to a new `state`, and checks that its partitions are the manifest's logs. */
MUST_USE enum hr_status contents_load_catalog(struct bytes rows, const struct manifest *manifest,
                                              struct catalog_state *state, struct hr_error *err);

/* Whether any stream is encrypted. */
bool contents_need_key(const struct catalog_state *state);

/* A walk over stored batches of one log. */
struct batch_walk {
    struct bytes rest;
    uint64_t seed;
    uint64_t reached, end; /* the next batch ends after the first, and not after the second */
    uint64_t records;      /* so far */

    struct envelope envelope; /* of the batch at hand */
    struct bytes body;
};

struct batch_walk batch_walk_of(struct bytes batches, const struct catalog_state *state,
                                uint64_t log_id, uint64_t from, uint64_t end);

/* Verifies the next batch. There is one while `rest` is not empty. */
MUST_USE enum hr_status batch_walk_next(struct batch_walk *walk, struct hr_error *err);

/* Verifies all that are left. */
MUST_USE enum hr_status batch_walk_finish(struct batch_walk *walk, struct hr_error *err);
