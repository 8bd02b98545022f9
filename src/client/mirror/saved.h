/* A replica and its cursor as bytes, and in a file. docs/changes.md gives the layout. */
#pragma once

#include "client/mirror/replica.h"

/* A failure fails `out`. */
void saved_encode(const struct replica *replica, struct buffer *out);

/* Into an empty replica. HR_NOT_FOUND, without a message, if the state is of other groups. */
MUST_USE enum hr_status saved_decode(struct bytes saved, struct replica *replica,
                                     struct hr_error *err);

/* Both block. A missing file gives HR_NOT_FOUND. */
MUST_USE enum hr_status saved_read_file(const char *path, struct buffer *out, struct hr_error *err);
MUST_USE enum hr_status saved_write_file(const char *path, struct bytes saved,
                                         struct hr_error *err);
