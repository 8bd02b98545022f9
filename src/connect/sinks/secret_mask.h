/* Blanks out secrets in text from a peer, which may repeat what it was sent, whole or in part.
 * Zeroed memory is a mask without secrets. */
#pragma once

#include "base/buffer.h"

struct secret_mask {
    struct buffer secrets; /* `failed` if one could not be added */
};

/* Copies it. One or two bytes are left out, as any text has those. */
void secret_mask_add(struct secret_mask *mask, struct bytes secret);

/* Copies `text` to `out`, with a star for each byte that is in a run of six from some secret, or in
 * the whole of a shorter one. */
void secret_mask_apply(const struct secret_mask *mask, struct bytes text, uint8_t *out);

void secret_mask_free(struct secret_mask *mask);
