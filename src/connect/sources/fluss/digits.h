/* Numbers as text. Each function writes at most DIGITS_SIZE_MAX bytes, with no terminator, and
 * returns the byte after them. */
#pragma once

#include <stdint.h>

enum { DIGITS_SIZE_MAX = 48 };

char *digits_of_integer(char *out, int64_t value);

/* `unscaled` / 10^scale, with all `scale` decimals. The scale is at most 38. */
char *digits_of_decimal(char *out, __int128_t unscaled, unsigned scale);

/* The fewest digits that read back as the same finite value: 1.0, 0.25, 1e16, 1.5e-7. */
char *digits_of_double(char *out, double value);
