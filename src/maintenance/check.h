/* Verifying a data directory that no server has open, and repairing it. Blocks. */
#pragma once

#include "catalog/state.h"
#include "log/check.h"
#include "maintenance/observer.h"

enum finding_kind {
    FINDING_FLAW,     /* in a log */
    FINDING_FAILURE,  /* a log cannot be opened, read or repaired */
    FINDING_CATALOG,  /* it is damaged, and its spare takes its place */
    FINDING_RECOVERY, /* what a start does by itself after a crash, which is no damage */
};

/* Lasts for the call that it is given to. */
struct finding {
    enum finding_kind kind;
    const struct topic *topic; /* NULL for the consumers' offsets, and for what is in no log */
    uint32_t partition;
    const struct flaw *flaw; /* of the first kind */
    const char *message;     /* of the others; it names the file */
};

struct check {
    bool repairs;
    struct observer *observer;
    void (*found)(struct check *check, const struct finding *finding);

    /* Of what was found sound. */
    uint64_t partitions, records, bytes;
};

/* Recovers the directory as a start would, and then reads every batch. Unless it repairs, it
 * recovers only in memory, and `disk` may be read-only. It fails if the catalog cannot be had. */
MUST_USE enum hr_status check_directory(struct check *check, struct disk *disk,
                                        struct hr_error *err);
