/* JSON that is passed on, and so must stay as it was written: it is checked against RFC 8259 and
 * taken apart, but never rebuilt. A tree of json-c would clip large numbers, and end a key at
 * \u0000. No error repeats any of the text. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { JSON_SCAN_DEPTH_MAX = 512 };

/* Both as written, the key with its quotes. */
struct json_member {
    struct bytes key, value;
};

/* HR_MALFORMED unless `text` is one value, with any white space around it. */
MUST_USE enum hr_status json_scan_value(struct bytes text, struct hr_error *err);

/* The same for one object. `visit` hears of each member before the rest has been checked, and can
 * end the scan with a failure of its own. */
MUST_USE enum hr_status json_scan_object(struct bytes text,
                                         enum hr_status (*visit)(void *context,
                                                                 struct json_member member,
                                                                 struct hr_error *err),
                                         void *context, struct hr_error *err);

bool json_scan_is_number(struct bytes text);

/* These take values that have been checked. */

/* Appends the UTF-8 that a string stands for. Half a surrogate pair becomes U+FFFD. */
void json_scan_unquote(struct bytes string, struct buffer *out);

/* Below, at or above 0. Exact for any number of digits. */
int json_scan_compare_numbers(struct bytes a, struct bytes b);
