/* Verifying all of a log, and setting its damage aside. For a log that nothing else uses. Blocks.
 */
#pragma once

#include "log/log.h"

enum flaw_kind {
    FLAW_BATCHES, /* bytes of a segment, which held these offsets */
    FLAW_GAP,     /* offsets whose segment is gone; `file` is the one behind them */
    FLAW_INDEX,   /* from `from_byte` on */
    FLAW_WRITERS, /* the saved producers and sources */
};

struct flaw {
    enum flaw_kind kind;
    struct disk_path file;
    uint32_t from_byte, to_byte;
    uint64_t from_offset, to_offset; /* never below the log's start, so they may be equal */
    bool is_repaired;
    struct disk_path kept_in; /* empty unless a repair has set bytes aside */
};

struct log_checker {
    bool repairs;
    void (*found)(struct log_checker *checker, const struct flaw *flaw);
    void (*advance)(struct log_checker *checker, uint64_t bytes, uint64_t records);
};

/* A flaw is no failure. A repair copies damaged bytes to files of their own, replaces each segment
 * that had some by one with holes in its offsets, and rebuilds every index. A crash leaves each
 * segment as it was or repaired. It needs no key, and so does not check a batch's seal. */
MUST_USE enum hr_status log_check(struct log *log, struct log_checker *checker,
                                  struct hr_error *err);
