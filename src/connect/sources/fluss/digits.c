#include "connect/sources/fluss/digits.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* Writes backwards from `end`, and returns the first digit. */
static char *digits_before(char *end, uint64_t value)
{
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    *--end = (char)('0' + value % 10);
    if (value >= 10)
        *--end = (char)('0' + value / 10);
    return end;
}

static char *put_range(char *out, const char *first, const char *end)
{
    return mempcpy(out, first, (size_t)(end - first));
}

static char *put_zeros(char *out, int count)
{
    memset(out, '0', (size_t)count);
    return out + count;
}

char *digits_of_integer(char *out, int64_t value)
{
    char text[20], *end = text + sizeof text;
    if (value < 0)
        *out++ = '-';
    return put_range(out, digits_before(end, value < 0 ? -(uint64_t)value : (uint64_t)value), end);
}

char *digits_of_decimal(char *out, __int128_t unscaled, unsigned scale)
{
    char text[40], *end = text + sizeof text, *first = end;
    memset(text, '0', sizeof text);
    __uint128_t size = unscaled < 0 ? -(__uint128_t)unscaled : (__uint128_t)unscaled;
    for (; size > UINT64_MAX; size /= 10)
        *--first = (char)('0' + size % 10);
    first = digits_before(first, (uint64_t)size);
    char *point = end - scale;
    if (unscaled < 0)
        *out++ = '-';
    out = put_range(out, MIN(first, point - 1), point);
    if (scale > 0)
        *out++ = '.';
    return put_range(out, point, end);
}

static __uint128_t power_of_five(int exponent)
{
    __uint128_t power = 1, square = 5;
    for (; exponent > 0; exponent >>= 1, square *= square) {
        if (exponent & 1)
            power *= square;
    }
    return power;
}

/* Scales the range of numbers that read back as `value` to integers of 18 or 19 digits, and drops
 * digits while the range still holds a number. It is exact, as all fits in 128 bits; for a value
 * outside about 1e-14 to 1e18 it would not, and the result is false. */
static bool shortest_by_integers(double value, struct decimal *out)
{
    const uint64_t implied_bit = UINT64_C(1) << 52;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t mantissa = (bits & (implied_bit - 1)) | implied_bit;
    int log2 = (int)(bits >> 52) - 1023;
    int scale = 17 - (log2 * 78913 >> 18); /* that ratio is log10(2) */
    if (scale < 0 || scale > 31)
        return false;

    /* In quarters of the distance to the next double. Below a power of two, that is halved. */
    __uint128_t quarter = power_of_five(scale);
    int shift = 54 - log2 - scale;
    if (shift < 0) {
        quarter <<= -shift;
        shift = 0;
    }
    __uint128_t fraction = ((__uint128_t)1 << shift) - 1;
    __uint128_t middle = 4 * mantissa * quarter;
    __uint128_t below = middle - (mantissa == implied_bit ? 1U : 2U) * quarter;
    __uint128_t above = middle + 2 * quarter;
    bool is_odd = mantissa & 1; /* a tie is read as the even neighbour */
    uint64_t low = (uint64_t)(below >> shift) + (is_odd || (below & fraction) != 0);
    uint64_t high = (uint64_t)(above >> shift) - (is_odd && (above & fraction) == 0);

    uint64_t unit = 1;
    int dropped = 0;
    for (; (low + 9999) / 10000 <= high / 10000; unit *= 10000, dropped += 4) {
        low = (low + 9999) / 10000;
        high /= 10000;
    }
    for (; (low + 9) / 10 <= high / 10; unit *= 10, dropped++) {
        low = (low + 9) / 10;
        high /= 10;
    }
    uint64_t nearest = (uint64_t)(middle >> shift) / unit;
    uint64_t twice_rest = (uint64_t)(middle >> shift) % unit * 2 + ((middle & fraction) != 0);
    nearest += twice_rest > unit || (twice_rest == unit && (nearest & 1));
    *out = (struct decimal){MIN(MAX(nearest, low), high), dropped - scale};
    return true;
}

static struct decimal shortest_by_trial(double value)
{
    /* Any 15 digits survive a normal double, so fewer show as zeros at their end. */
    int decimals = isnormal(value) ? 14 : 0;
    char text[32];
    for (;; decimals++) {
        (void)snprintf(text, sizeof text, "%.*e", MIN(decimals, 16), value);
        if (decimals == 16 || strtod(text, NULL) == value)
            break;
    }
    struct decimal found = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at >= '0' && *at <= '9')
            found.digits = found.digits * 10 + (uint64_t)(*at - '0');
    }
    found.exponent = (int)strtol(at + 1, NULL, 10) - decimals;
    for (; found.digits % 10 == 0; found.digits /= 10)
        found.exponent++;
    return found;
}

char *digits_of_double(char *out, double value)
{
    if (signbit(value))
        *out++ = '-';
    value = fabs(value);
    struct decimal decimal = {0};
    if (value != 0 && !shortest_by_integers(value, &decimal))
        decimal = shortest_by_trial(value);

    char text[20], *end = text + sizeof text;
    const char *first = digits_before(end, decimal.digits);
    int whole = (int)(end - first) + decimal.exponent; /* digits before the point */
    if (whole > 16 || whole < -4) {
        *out++ = *first++;
        if (first < end)
            *out++ = '.';
        out = put_range(out, first, end);
        *out++ = 'e';
        return digits_of_integer(out, whole - 1);
    }
    if (decimal.exponent >= 0)
        return mempcpy(put_zeros(put_range(out, first, end), decimal.exponent), ".0", 2);
    if (whole <= 0)
        return put_range(put_zeros(mempcpy(out, "0.", 2), -whole), first, end);
    out = put_range(out, first, first + whole);
    *out++ = '.';
    return put_range(out, first + whole, end);
}
