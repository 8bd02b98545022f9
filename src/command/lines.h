/* Splits a file, a pipe or a terminal into lines, as they come.
 *
 * Text loses its byte order mark and CRs before an LF, and is refused where it is plainly not lines
 * of text. Binary input is split at each LF and otherwise left alone. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { LINE_BYTES_MAX = 64000000 }; /* as much as a payload */

struct lines {
    const char *name; /* for errors */
    uint64_t number;  /* of the line last taken, from 1 */
    uint64_t not_utf8_count, first_not_utf8;
    int fd;
    bool is_binary, has_ended;
    struct buffer input;
    size_t taken, searched; /* how far lines have been handed out, and an LF been looked for */
};

/* Here and below, the path "-" is standard input. Finds what would make the file fail at once, and
 * sets `*size` to UINT64_MAX unless the file has one. */
MUST_USE enum hr_status lines_check(const char *path, bool is_binary, uint64_t *size,
                                    struct hr_error *err);

/* Call lines_close() even on failure. */
MUST_USE enum hr_status lines_open(struct lines *lines, const char *path, bool is_binary,
                                   struct hr_error *err);
void lines_close(struct lines *lines);

/* Reads what is there, waiting up to `timeout_ms` for any. Ends the life of the lines taken. */
MUST_USE enum hr_status lines_read(struct lines *lines, int timeout_ms, size_t *size,
                                   struct hr_error *err);

/* HR_NO_MESSAGE if there is no whole line. */
MUST_USE enum hr_status lines_take(struct lines *lines, struct bytes *out, struct hr_error *err);

/* Turns "cause" into "FILE, line N: cause", for the line last taken. */
void lines_blame(const struct lines *lines, struct hr_error *err);

/* Without a byte order mark at its start and CRs at its end. */
struct bytes lines_trim(struct bytes line);
