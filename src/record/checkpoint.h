/* A source's position, as an extension of the batch that it was stored with. */
#pragma once

#include "record/envelope.h"

enum { POSITION_BYTES_MAX = 1024 };

/* Who writes for a source: of two with the same peer, the higher epoch fences the other. */
struct writer_id {
    uint64_t epoch, peer;
};

struct checkpoint {
    struct writer_id writer;
    struct bytes source, position;
};

void checkpoint_put(struct buffer *extensions, const struct checkpoint *checkpoint);

/* False if the batch has none. The result points into its extensions. */
MUST_USE bool checkpoint_find(const struct envelope *batch, struct checkpoint *out);

/* Overwrites the writer, in a batch that has one and whose extensions may be changed. */
void checkpoint_stamp(const struct envelope *batch, struct writer_id writer);
