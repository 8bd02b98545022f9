/* The bytes of the journal's files. docs/storage-format.md gives their layout. */
#pragma once

#include "base/reader.h"
#include "disk/disk.h"

enum { JOURNAL_RECORD_HEADER_BYTES = 32 };

/* 0 and 1 take turns. */
enum { JOURNAL_KEPT = 2, JOURNAL_FILE_COUNT };

struct disk_path journal_path(unsigned index);

struct journal_record {
    uint64_t log_id, segment_base;
    uint32_t position;
    struct bytes data;
};

void journal_put_header(struct buffer *out, uint64_t salt);

/* Writes a record's header at `at`. Its data must already follow that. */
void journal_seal_record(uint8_t *at, const struct journal_record *record, uint64_t salt);

/* Calls `visit` with each sound record of every file that exists. */
typedef void journal_visit(void *context, const struct journal_record *record);
MUST_USE enum hr_status journal_read(struct disk *disk, journal_visit *visit, void *context,
                                     struct hr_error *err);
