/* Connection strings. Any thread. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct url {
    bool has_login;
    char username[256];
    char password[256];
    char address[272]; /* "HOST:PORT" */
};

/* No error quotes any part of `text`, as a typing mistake can put the password anywhere. */
MUST_USE enum hr_status url_parse(const char *text, struct url *out, struct hr_error *err);
