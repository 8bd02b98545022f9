/* A store on the simulated disk, with no threads: the test decides when it commits and flushes, so
 * a seed always takes the same course. */
#pragma once

#include "log/cursor.h"
#include "rig/sim_disk.h"
#include "rig/transcript.h"
#include "support/inbox.h"

enum { RIG_LOGS_MAX = 100, RIG_FIRST_LOG_ID = 16 };

struct log_rig {
    struct sim *sim;
    struct inbox inbox;
    struct transcript transcript;
    struct store_limits limits;
    uint64_t salt;
    uint32_t epoch;
    uint32_t sequence; /* of the last batch, so that none is taken for a retry */
    struct store *store;
    size_t log_count;
    struct log_config configs[RIG_LOGS_MAX];
    struct log *logs[RIG_LOGS_MAX];
};

/* Change the limits and configs between this and log_rig_open(). */
struct log_rig *log_rig_create(size_t log_count, uint32_t segment_bytes, bool persisted);
void log_rig_free(struct log_rig *rig);

/* Fails only if the disk does. */
enum hr_status log_rig_open(struct log_rig *rig, struct hr_error *err);

/* A clean stop, unless the disk is dead. */
void log_rig_close(struct log_rig *rig);

/* Leaves the disk as kill -9 would. */
void log_rig_kill(struct log_rig *rig);

/* A batch whose body can be made again from its tag, which it carries as its producer's id. */
struct rig_batch {
    struct log_append append;
    struct buffer body;
    struct hr_error err;
    bool done;
};

void rig_body(uint64_t tag, uint32_t size, struct buffer *out);
void rig_batch_init(struct rig_batch *batch, struct log_rig *rig, uint64_t tag, uint32_t records,
                    uint32_t size);

/* Each appends one batch and commits until it is done. */
enum hr_status log_rig_finish(struct log_rig *rig, size_t log, struct rig_batch *batch);
enum hr_status log_rig_append(struct log_rig *rig, size_t log, uint64_t tag, uint32_t records,
                              uint32_t size, struct hr_error *err);

/* As a connection would. Returns the size, or -errno. */
ssize_t rig_read_extent(struct log_rig *rig, const struct extent *extent, uint8_t *out);

/* Reads the cursor's batch, by extent or from memory, and says whether it is what its tag gives. */
enum hr_status rig_check_body(struct log_rig *rig, struct cursor *cursor, bool by_extent,
                              bool *intact, struct hr_error *err);

/* What a read of a log came to, from some place to its end. */
struct rig_reading {
    uint64_t tags[64]; /* of the first batches */
    unsigned batches, damaged;
    struct hr_error last_damage;
};

/* Fails the test if a body that was served is not intact. */
struct rig_reading log_rig_read(struct log_rig *rig, size_t log, uint64_t from_offset);

struct disk_path rig_segment_path(size_t log, uint64_t base);

/* These fail the test if they fail. The first creates and opens; the second appends to log 0, with
 * tags from 1 up. */
struct log_rig *log_rig_start(size_t logs, uint32_t segment_bytes, bool persisted);
void log_rig_fill(struct log_rig *rig, unsigned batches, uint32_t records, uint32_t size);
void log_rig_reopen(struct log_rig *rig);
void log_rig_reopen_after_power_loss(struct log_rig *rig); /* which keeps nothing unsynced */
