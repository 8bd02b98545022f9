/* Appends whole lines to a file, or to standard output. One thread at a time. */
#pragma once

#include "connect/connector.h"

struct line_file {
    struct connector *connector;
    const char *path; /* borrowed; NULL for standard output */
    int fd;           /* of the file, which is locked; or -1 */
};

/* Creates the file if need be, and removes a last line that has no end. HR_IN_USE if another
 * connector has it. Under --check it only finds out whether the file could be written. */
MUST_USE enum hr_status line_file_open(struct line_file *file, struct connector *connector,
                                       const char *path, struct hr_error *err);

/* A regular file then has all of the lines on disk, or none of them. If it has been moved or
 * removed, they go to a new one. */
MUST_USE enum hr_status line_file_append(struct line_file *file, struct bytes lines,
                                         struct hr_error *err);

void line_file_close(struct line_file *file);
