/* Numbers, sizes and durations as people write them. Letter case and spaces around a unit do not
 * matter, and nothing depends on the locale. A parser returns false for anything else, overflow
 * included. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

/* Decimal digits only. */
MUST_USE bool units_parse_count(struct bytes text, uint64_t *out);

/* "512", "10MB", "1.5 GiB". kB to TB are powers of 1000, and KiB to TiB of 1024. */
MUST_USE bool units_parse_size(struct bytes text, uint64_t *out_bytes);

/* "250ms", "7d", "7 days", "1h 30m", "1.5s". A number other than 0 needs its unit. "5M" is
 * refused, as it could be minutes or months, and so is a value that would round down to 0. */
MUST_USE bool units_parse_duration(struct bytes text, uint64_t *out_us);

/* true, false, yes, no, on, off, 1 or 0. */
MUST_USE bool units_parse_bool(struct bytes text, bool *out);

/* Text that parses back to exactly the same value, in the largest unit that divides it. */
struct units_text {
    char text[32];
};
struct units_text units_format_size(uint64_t bytes);
struct units_text units_format_duration(uint64_t us);

struct units_digits {
    char text[40];
};
struct units_digits units_format_u128(struct u128 value);
