/* What a log remembers of the sources that write to it: the last position of each, for ever, and
 * who has claimed it. Zeroed memory is an empty table. It has no lock.
 *
 * A claim lasts until the next, or until the server stops. Its appends are numbered without gaps,
 * so none lands unless its writer knows of all that came before. That is what makes a position
 * exact. Epochs only decide which of two writers is to give up. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "record/checkpoint.h"

enum { SOURCES_MAX = 4096 };

struct sources {
    struct map by_name;
    bool is_doubted; /* a source that it does not know may have had a position */
};

struct source_claim {
    struct bytes source;
    struct writer_id writer;
    uint64_t ticket; /* never used before; 0 only looks */

    /* Results. */
    struct buffer *position; /* is appended to */
    uint64_t end;
};

/* What an append shows. */
struct source_turn {
    uint64_t ticket, sequence;
};

MUST_USE enum hr_status sources_claim(struct sources *sources, const struct source_claim *claim,
                                      struct hr_error *err);

/* For a batch with a checkpoint, into which it then writes the claim's writer. */
MUST_USE enum hr_status sources_admit(struct sources *sources, const struct envelope *batch,
                                      struct source_turn turn, struct hr_error *err);

/* For each batch, in the log's order. It also keeps the last position below `boundary`. False if
 * out of memory, which leaves a doubt; never for a batch that it has admitted. */
bool sources_note(struct sources *sources, const struct envelope *batch, uint64_t boundary);

/* Some batch was passed over, so no position is certain until its source stores another. */
void sources_doubt(struct sources *sources);

/* The batches from this offset on are gone. */
void sources_forget_from(struct sources *sources, uint64_t offset);

/* As it was when the log ended at `end`: the last boundary, or UINT64_MAX for now. Adds nothing
 * for a table that has nothing to say. */
void sources_encode(const struct sources *sources, uint64_t end, struct buffer *out);

/* All that is left of `encoded`, into an empty table. False if out of memory. */
MUST_USE bool sources_decode(struct sources *sources, struct reader *encoded);

/* Leaves it empty. */
void sources_free(struct sources *sources);
