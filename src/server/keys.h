/* Turns the `encryption.*` settings into a keyring. */
#pragma once

#include "server/settings.h"

/* On failure, `*key` is the setting at fault. No error shows a key. */
MUST_USE enum hr_status keys_load(struct server_settings *settings, const char **key,
                                  struct hr_error *err);
