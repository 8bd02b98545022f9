/* Reads a log's batches in order, up to what was committed when the cursor was opened.
 *
 * Thread: one at a time. No lock is held during I/O.
 * Every byte that it hands out was checked against its checksum, unless this process wrote it and
 * it has been in memory since. Without `may_block`, a call that would wait for the disk, or go
 * through a large batch, gives HR_WOULD_BLOCK: open another cursor on a worker. */
#pragma once

#include "base/output.h"
#include "log/log.h"
#include "log/scan.h"
#include "record/cipher.h"
#include "record/records.h"

struct cursor {
    uint64_t start, committed; /* the log's, at opening */
    struct envelope batch;     /* its extensions last until the next call on the cursor */
    struct mark before;        /* where `batch`, or the damage last reported, begins */

    /* The cursor's own. */
    struct log *log;
    struct scan scan;
    struct mark next;
    struct seek seek;
    bool seeking;
    bool checked, encrypted, decrypted;
    struct cipher cipher;
    struct buffer plaintext;
};

/* Borrows `log`. The cursor is to be closed whatever the result. */
MUST_USE enum hr_status cursor_open(struct cursor *cursor, struct log *log, struct seek seek,
                                    bool may_block, struct hr_error *err);

/* Moves to the next batch, which may begin below the start or the offset sought. Gives HR_NOT_FOUND
 * at the end, leaving `err` alone. After HR_DAMAGED, which is logged, the next call goes on behind
 * the damage. */
MUST_USE enum hr_status cursor_next(struct cursor *cursor, struct hr_error *err);

/* Part of the batch's body, valid until the next call on the cursor. An encrypted batch is
 * decrypted whole; HR_CANNOT_DECRYPT, which is logged, says that it was changed or moved. */
MUST_USE enum hr_status cursor_read(struct cursor *cursor, uint32_t from, uint32_t size,
                                    struct bytes *out, struct hr_error *err);

/* All of the batch's records, for as long. Close them whatever the result; after a failure there
 * are none. */
MUST_USE enum hr_status cursor_open_records(struct cursor *cursor, struct records *out,
                                            struct hr_error *err);

/* Adds part of the body to `out` as an extent, which keeps its file alive; or of an encrypted
 * batch, as a copy. */
MUST_USE enum hr_status cursor_put_extent(struct cursor *cursor, uint32_t from, uint32_t size,
                                          struct output *out, struct hr_error *err);

/* The same, or a copy if that costs less. */
MUST_USE enum hr_status cursor_put(struct cursor *cursor, uint32_t from, uint32_t size,
                                   struct output *out, struct hr_error *err);

/* The same for the whole batch as it is stored: with its envelope, and not decrypted. */
MUST_USE enum hr_status cursor_put_stored(struct cursor *cursor, struct output *out,
                                          struct hr_error *err);

/* Says where this reader will go on, so that it then needs no search. */
void cursor_expect(struct cursor *cursor, uint64_t offset);

void cursor_close(struct cursor *cursor);
