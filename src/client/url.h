/* Connection strings. Any thread. */
#pragma once

#include "client/config.h"

/* Sets what `text` says, and leaves the rest. A user may come without a password. */
MUST_USE enum hr_status url_parse(const char *text, struct client_config *config,
                                  struct hr_error *err);
