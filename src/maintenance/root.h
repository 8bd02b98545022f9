/* Root's login, in a data directory that no server has open. Blocks. */
#pragma once

#include "catalog/state.h"
#include "disk/disk.h"
#include "support/logger.h"

struct root_reset {
    struct buffer name; /* the caller frees it */
    size_t token_count; /* of root's access tokens, which still work */
};

/* Also ends root's sessions, some of which outlive a stop. */
MUST_USE enum hr_status root_reset_password(struct disk *disk, const struct logger *logger,
                                            const struct password_hash *password,
                                            struct root_reset *out, struct hr_error *err);
