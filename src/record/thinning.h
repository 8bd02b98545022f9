/* Makes of a stored batch one that holds only some of its records, at the same offsets and in the
 * same encoding and codec. Zeroed memory is ready for use, batch after batch. */
#pragma once

#include "record/records.h"

struct thinning {
    /* The result. The body is plaintext, and the extensions have no seal. */
    struct envelope batch; /* its `extensions` and checksum are the writer's to fill in */
    struct buffer extensions;
    struct bytes body; /* the one that was given, if it loses nothing */
    bool has_tombstones;

    struct buffer kept, refilled;
};

typedef bool record_filter(void *context, uint64_t offset, const struct record *record);

/* Copies the envelope, so that reading the body cannot take its extensions away. */
void thinning_begin(struct thinning *thinning, const struct envelope *batch);

MUST_USE enum hr_status thinning_apply(struct thinning *thinning, struct bytes body,
                                       record_filter *keeps, void *context, struct hr_error *err);

void thinning_free(struct thinning *thinning);

static inline bool record_is_tombstone(const struct record *record)
{
    return record->key.data != NULL && record->value.data == NULL;
}
