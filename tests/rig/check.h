/* cmocka with the headers that it needs, and assertions that print our errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

/* Both expect a `struct hr_error err` in scope. */
#define assert_ok(call) assert_status(call, HR_OK)
#define assert_status(call, expected) assert_status_of(err, call, expected)

#define assert_status_of(error, call, expected)                                         \
    do {                                                                                \
        enum hr_status actual_ = (call);                                                \
        if (actual_ != (expected))                                                      \
            fail_msg("%s: expected %s, got %s (%s)", #call, hr_status_name(expected),   \
                     hr_status_name(actual_), actual_ == HR_OK ? "" : (error).message); \
    } while (0)

#define assert_string_prefix(text, prefix)                               \
    do {                                                                 \
        if (strncmp(text, prefix, strlen(prefix)) != 0)                  \
            fail_msg("\"%s\" does not begin with \"%s\"", text, prefix); \
    } while (0)
