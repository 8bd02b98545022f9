/* Writes messages to standard output, a line each, past stdio so that what is written is known. */
#pragma once

#include <headrace/messages.h>

#include "base/buffer.h"
#include "base/error.h"

struct printer {
    bool json;
    bool escapes;           /* payloads, for a terminal */
    struct bytes separator; /* between the key and the payload; empty for no key */
    struct buffer pending;
};

void printer_add(struct printer *printer, const struct hr_polled_message *message);

/* HR_CANCELLED if the reader has gone, or a signal has interrupted the wait for it. */
MUST_USE enum hr_status printer_flush(struct printer *printer, struct hr_error *err);
