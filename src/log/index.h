/* A segment's sparse index, by offset, time and epoch at once: a mark every INDEX_GAP_BYTES or so.
 *
 * Its file is only a cache. It is never synced, holds only marks of durable data, is read when
 * first needed, and is rebuilt from the segment where it is short or damaged. */
#pragma once

#include "log/mark.h"

enum { INDEX_GAP_BYTES = 64 * 1024 };

struct segment;

/* Guarded by the log's lock. */
struct index {
    struct mark *marks;
    size_t count, capacity;
    size_t saved; /* how many of them the file holds */
    bool partial; /* those before the first one here have not been loaded */
    bool used;
};

/* Offers the mark after a batch. Needs the log's lock. A failure only makes the index sparser. */
void index_add(struct index *index, const struct mark *mark);

/* The last known mark of the segment that is not past what is sought. False if that takes
 * index_load(). Needs the log's lock. */
MUST_USE bool index_find(struct segment *segment, struct seek seek, struct mark *out);

/* Blocks, as do the next two. */
MUST_USE enum hr_status index_load(struct segment *segment, struct hr_error *err);

/* Writes new marks to the file once there are `at_least` of them. Needs the log's sync lock. */
void index_save(struct segment *segment, size_t at_least);

/* False if the file has bytes after its sound entries, which end at `*sound_bytes`. Blocks. */
MUST_USE bool index_file_is_sound(struct segment *segment, uint32_t *sound_bytes);

/* Makes the marks and the file anew from the segment. Needs the log's sync lock. */
MUST_USE enum hr_status index_rebuild(struct segment *segment, struct hr_error *err);

/* Frees a sealed segment's marks if they have not been used since the last call. Needs the same. */
void index_tidy(struct segment *segment);
