/* The web console's files, which the build embeds. They are no part of the API, and so are in
 * neither the table of routes nor the OpenAPI document. */
#pragma once

#include "base/bytes.h"

/* Nothing from another origin, nothing inline, no frames, and no text turned into markup. */
#define CONSOLE_POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src " \
    "'self'; "                                                                              \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                         \
    "require-trusted-types-for 'script'; trusted-types 'none'"

struct console_file {
    const char *path;
    const char *media_type;
    const char *etag;
    struct bytes content;
};

/* Ends with one that has no path. */
extern const struct console_file console_files[];
