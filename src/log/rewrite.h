/* Replaces a run of sealed segments by one new file, which begins and ends where they do.
 *
 * The file is written under a name that recovery deletes, synced, and renamed to its base and a
 * revision above theirs. From then on recovery prefers it, so a crash leaves all of the old or the
 * new. The old files stay until their last reader has gone.
 *
 * Thread: one at a time for each log. All of it blocks. */
#pragma once

#include "log/segment.h"
#include "record/cipher.h"

struct rewrite {
    struct log *log;
    uint64_t base, end; /* of the run */
    size_t segment_count;

    /* The rewrite's own. */
    uint32_t revision;
    struct segment *segment;
    struct disk_file *file;
    struct buffer unwritten;
    struct cipher cipher;
};

/* Picks sealed segments that together fit the log's segment size: from the first that ends above
 * `from`, up to the last that begins below `to`. False if there is none. */
MUST_USE bool rewrite_choose(struct rewrite *rewrite, struct log *log, uint64_t from, uint64_t to);

/* In place of a choice: one sealed segment, which is to end at `end`, where the next begins. */
struct rewrite rewrite_of_segment(const struct segment *segment, uint64_t end);

/* Takes a batch of this log as it is stored, envelope and all. */
MUST_USE enum hr_status rewrite_add_stored(struct rewrite *rewrite, const struct envelope *batch,
                                           struct bytes stored, struct hr_error *err);

/* Takes a batch in plaintext, with its extensions apart, to which it may add. */
MUST_USE enum hr_status rewrite_add(struct rewrite *rewrite, struct envelope batch,
                                    struct buffer *extensions, struct bytes body,
                                    struct hr_error *err);

/* `start` is the log's as it was when the run was read; no record below it was added. None from
 * `horizon` on has superseded another. HR_CANCELLED if a trim has taken part of the run since, or a
 * pin has come below that. */
MUST_USE enum hr_status rewrite_commit(struct rewrite *rewrite, uint64_t start, uint64_t horizon,
                                       struct hr_error *err);

/* Follows every choice. Without a commit, the log is as it was. */
void rewrite_close(struct rewrite *rewrite);
