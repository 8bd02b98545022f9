/* Where a log's files lie, and the small records that describe them: a segment's header, the log's
 * start, and its snapshots. docs/storage-format.md gives their bytes. */
#pragma once

#include "disk/disk.h"
#include "log/mark.h"
#include "log/store.h"

#define LAYOUT_LOGS_DIR "logs"
#define LAYOUT_ENDS_NAME "ends"
#define LAYOUT_CUTTING_NAME "cutting"
#define LAYOUT_REWRITING_NAME "rewriting"
#define LAYOUT_DAMAGED_SUFFIX ".damaged"

struct segment_name {
    uint64_t base;
    uint32_t revision; /* 0 as appended; a rewrite's is above those of all that it replaces */
};

struct disk_path layout_dir(uint64_t log_id);
struct disk_path layout_segment(uint64_t log_id, struct segment_name name);
struct disk_path layout_index(uint64_t log_id, struct segment_name name);
struct disk_path layout_rewriting(uint64_t log_id);
struct disk_path layout_damaged(uint64_t log_id, struct segment_name name, uint32_t position);

/* From a name in a listing. False for any other file. */
MUST_USE bool layout_parse_dir(const char *name, uint64_t *log_id);
MUST_USE bool layout_parse_segment(const char *name, struct segment_name *out);

struct segment_identity {
    struct cluster cluster;
    uint64_t log_id;
    uint64_t base;
};

struct segment_header {
    uint64_t sequence; /* the higher of the two slots counts */
    struct mark mark;  /* all before it is durable */
    bool sealed;       /* and nothing after it belongs to the log */
};

/* Writes the slot that `sequence` selects, leaving the other intact in case this write tears. */
MUST_USE enum hr_status layout_write_header(struct disk_file *file,
                                            const struct segment_identity *identity,
                                            const struct segment_header *header,
                                            struct hr_error *err);

/* With no sound slot, says that nothing is durable. Fails for a file of another log or format. */
MUST_USE enum hr_status layout_read_header(struct disk_file *file,
                                           const struct segment_identity *identity,
                                           struct segment_header *out, struct hr_error *err);

enum layout_snapshot { SNAPSHOT_SAVED, SNAPSHOT_CACHED, SNAPSHOT_COMPACTED };

struct disk_path layout_snapshot(uint64_t log_id, enum layout_snapshot which);

/* A table as of an offset: of producers and sources, or of what compaction has left. Only the
 * first kind is synced. */
MUST_USE enum hr_status layout_write_snapshot(struct disk *disk, uint64_t log_id,
                                              enum layout_snapshot which, uint64_t offset,
                                              struct bytes table, struct hr_error *err);

/* `out_table` points into `file`, which the caller frees. */
MUST_USE enum hr_status layout_read_snapshot(struct disk *disk, uint64_t log_id,
                                             enum layout_snapshot which, struct buffer *file,
                                             uint64_t *out_offset, struct bytes *out_table);

/* Durably. */
MUST_USE enum hr_status layout_remove_snapshot(struct disk *disk, uint64_t log_id,
                                               enum layout_snapshot which, struct hr_error *err);

/* The rows of ends.h. HR_DAMAGED, which comes without a message, is also for another server's. */
MUST_USE enum hr_status layout_write_ends(struct disk *disk, struct cluster cluster,
                                          struct bytes rows, struct hr_error *err);
MUST_USE enum hr_status layout_read_ends(struct disk *disk, struct cluster cluster,
                                         struct buffer *rows, struct hr_error *err);

/* Zeroed memory is the start of a log that was never trimmed. */
struct log_start {
    uint64_t offset;
    uint64_t segment_base; /* older segments are to be removed */
    uint64_t skipped_records;
    uint32_t skipped_bytes;    /* both in that segment, below `offset` */
    uint32_t segment_revision; /* that they were counted in; a later one has none */
};

MUST_USE enum hr_status layout_write_start(struct disk *disk, uint64_t log_id,
                                           const struct log_start *start, struct hr_error *err);
MUST_USE enum hr_status layout_read_start(struct disk *disk, uint64_t log_id, struct log_start *out,
                                          struct hr_error *err);
