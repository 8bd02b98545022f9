/* Iggy batches as stored: the message frames are the body, untouched, and the envelope stands in
 * for the 256-byte batch header. A large batch also gets two extensions, so that readers need not
 * look at its body: Iggy's batch checksum, and landmarks that say where some messages begin. */
#pragma once

#include "model/iggy_batch.h"
#include "record/checkpoint.h"

/* A batch between its arrival and its append. Zero it first. */
struct iggy_draft {
    bool is_encrypted; /* set by the caller; such a batch gets neither extension */
    const struct checkpoint *checkpoint; /* by the caller too, or NULL */
    struct bytes body;                   /* points into the batch that arrived */
    struct iggy_producer producer;
    struct buffer extensions;
    struct iggy_digest digest;
};

/* Checks a producer's batch in full, and describes it in `envelope`, which borrows from the draft.
 * The draft is to be freed whatever the result. */
MUST_USE enum hr_status iggy_draft_prepare(struct iggy_draft *draft, struct bytes batch,
                                           struct envelope *envelope, struct hr_error *err);

/* Completes the extensions once the envelope has its offset and append time. Cannot fail. */
void iggy_draft_stamp(struct iggy_draft *draft, const struct envelope *envelope,
                      uint32_t partition);

void iggy_draft_free(struct iggy_draft *draft);

/* For a body that has lost messages. Adds nothing for a small one. */
void iggy_body_put_landmarks(struct bytes body, struct buffer *extensions);

/* The header that readers get for the whole batch, without its checksum. */
struct iggy_batch_header iggy_body_header(const struct envelope *envelope, uint32_t partition);

/* False if the checksum was not stored, and has to be computed from the body. */
MUST_USE bool iggy_body_checksum(const struct envelope *envelope, uint64_t *out);

struct body_range {
    uint32_t from, size;
};

/* A range of whole frames that holds the offset deltas from `first` up to, but not including,
 * `end`, and as few others as the landmarks allow. */
struct body_range iggy_body_range(const struct envelope *envelope, uint32_t first, uint64_t end);
