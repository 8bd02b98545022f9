/* Passwords and tokens, which never come as arguments, where other users could see them. */
#pragma once

#include "base/error.h"

struct secret {
    char text[256];
};

/* Reads the one line of the file at `path`, where "-" is standard input. With a NULL `path` it asks
 * at the terminal, without an echo. Errors name `flag` and not `path`, which may be the secret
 * itself by mistake. */
MUST_USE enum hr_status secret_read(const char *path, const char *flag, const char *prompt,
                                    struct secret *out, struct hr_error *err);

/* As secret_read(), but at the terminal it asks twice. */
MUST_USE enum hr_status secret_read_new(const char *path, const char *flag, struct secret *out,
                                        struct hr_error *err);

void secret_wipe(struct secret *secret);
