/* The shared journal: small writes to many logs become durable through one write and one sync.
 *
 * It holds copies of byte ranges of segments, which start-up writes back. Replaying a range twice,
 * or out of order, is harmless. Two files take turns, and one is overwritten only after a flush has
 * synced every segment that it covers.
 *
 * Thread: under the store's commit lock. */
#pragma once

#include "log/store.h"

struct segment;

struct journal {
    struct disk *disk;
    struct journal_file {
        struct disk_file *file;
        uint64_t salt;
        uint64_t size;
        uint64_t length; /* of the file, which may go on with zeros or an earlier turn's records */
        uint64_t flushes_needed; /* free again once this many flushes have finished */
        bool spent;
    } files[2];
    unsigned current;
    struct buffer group;
};

/* A set of a few logs' ids. Zeroed memory is an empty one. */
struct log_ids {
    struct buffer ids;
};

void log_ids_add(struct log_ids *set, uint64_t id);
bool log_ids_has(const struct log_ids *set, uint64_t id);

/* Leaves the restored bytes unsynced, for recovery to find above each segment's durable mark. A log
 * that cannot be written is added to `failed`, and does not stop the others. */
MUST_USE enum hr_status journal_replay(const struct store_config *config, struct log_ids *failed,
                                       struct hr_error *err);

/* Durably copies the records of these logs, and no others, to a file that later starts replay too.
 * Keeping a sound log's records would be wrong: recovery may have cut its tail, to be written anew.
 */
MUST_USE enum hr_status journal_keep(struct disk *disk, const struct log_ids *failed,
                                     struct hr_error *err);

/* Begins a group. False if both files are still needed. */
MUST_USE bool journal_begin(struct journal *journal, uint64_t flushes_finished);

MUST_USE bool journal_has_room(const struct journal *journal);

MUST_USE enum hr_status journal_add(struct journal *journal, struct segment *segment, uint32_t from,
                                    uint32_t to, struct hr_error *err);

/* Makes the group durable. `flushes_begun` is read after the group's ranges were chosen. */
MUST_USE enum hr_status journal_commit(struct journal *journal, uint64_t flushes_begun,
                                       struct hr_error *err);

/* Durably removes both files. All that they cover must be synced. */
MUST_USE enum hr_status journal_clear(struct journal *journal, struct hr_error *err);

void journal_close(struct journal *journal);
