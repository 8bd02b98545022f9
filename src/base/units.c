#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define DAY_US (86400 * SECOND_US)

struct unit {
    const char *symbol; /* what formatting writes; NULL if it never picks this unit */
    const char *words;  /* what parsing accepts: lower case, with a space between two */
    uint64_t times, per;
};

/* Both tables run from the largest unit to the smallest, and end with an empty row. */
static const struct unit size_units[] = {
    {"PiB", "pib pi", (MIB * GIB), 1}, {"PB", "pb p", UINT64_C(1000000000000000), 1},
    {"TiB", "tib ti", (KIB * GIB), 1}, {"TB", "tb t", UINT64_C(1000000000000), 1},
    {"GiB", "gib gi", GIB, 1},         {"GB", "gb g", 1000000000, 1},
    {"MiB", "mib mi", MIB, 1},         {"MB", "mb m", 1000000, 1},
    {"KiB", "kib ki", KIB, 1},         {"kB", "kb k", 1000, 1},
    {"B", "b byte bytes", 1, 1},       {0},
};

/* The words and lengths are those of Rust's humantime, which Iggy's clients write: a year has
 * 365.25 days and a month 30.44. */
static const struct unit duration_units[] = {
    {NULL, "y yr yrs year years", 31557600 * SECOND_US, 1},
    {NULL, "month months", 2630016 * SECOND_US, 1},
    {NULL, "w wk wks week weeks", 7 * DAY_US, 1},
    {"d", "d day days", DAY_US, 1},
    {"h", "h hr hrs hour hours", 3600 * SECOND_US, 1},
    {"m", "m min mins minute minutes", 60 * SECOND_US, 1},
    {"s", "s sec secs second seconds", SECOND_US, 1},
    {"ms", "ms msec millis millisecond milliseconds", MILLISECOND_US, 1},
    {"us", "us \u00b5s \u03bcs usec micros microsecond microseconds", 1, 1},
    {NULL, "ns nsec nanos nanosecond nanoseconds", 1, 1000},
    {0},
};

/* A number and the word after it, which may be empty. */
struct term {
    struct bytes whole, fraction, word;
};

static bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static bool is_space(uint8_t c)
{
    return c == ' ' || c == '\t';
}

static bool is_in_word(uint8_t c)
{
    return !is_digit(c) && !is_space(c);
}

static bool is_zero_digit(uint8_t c)
{
    return c == '0';
}

static struct bytes take_while(struct bytes *text, bool (*wanted)(uint8_t))
{
    struct bytes taken = {text->data, 0};
    for (; text->size > 0 && wanted(text->data[0]); text->data++, text->size--)
        taken.size++;
    return taken;
}

static bool is_one_of(struct bytes word, const char *words)
{
    while (*words != '\0') {
        size_t length = strcspn(words, " ");
        bool same = length == word.size;
        for (size_t i = 0; same && i < length; i++) {
            uint8_t c = word.data[i];
            same = (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) == (uint8_t)words[i];
        }
        if (same)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool take_term(struct bytes *text, struct term *out)
{
    *out = (struct term){0};
    take_while(text, is_space);
    out->whole = take_while(text, is_digit);
    if (text->size > 0 && text->data[0] == '.') {
        *text = (struct bytes){text->data + 1, text->size - 1};
        out->fraction = take_while(text, is_digit);
        if (out->fraction.size == 0)
            return false;
    }
    take_while(text, is_space);
    out->word = take_while(text, is_in_word);
    take_while(text, is_space);
    return out->whole.size > 0;
}

static bool term_is_zero(struct term term)
{
    take_while(&term.whole, is_zero_digit);
    take_while(&term.fraction, is_zero_digit);
    return term.whole.size == 0 && term.fraction.size == 0;
}

/* Rounds down. */
static bool term_value(const struct term *term, const struct unit *units, uint64_t *out)
{
    const struct unit *unit = units;
    while (unit->words != NULL && !is_one_of(term->word, unit->words))
        unit++;
    uint64_t value;
    if (unit->words == NULL || !units_parse_count(term->whole, &value))
        return false;
    /* From the last digit to the first, so that any number of digits is exact. */
    uint64_t part = 0;
    for (size_t i = term->fraction.size; i-- > 0;)
        part = (part + (uint64_t)(term->fraction.data[i] - '0') * unit->times) / 10;
    if (__builtin_mul_overflow(value, unit->times, &value) ||
        __builtin_add_overflow(value, part, &value))
        return false;
    *out = value / unit->per;
    return true;
}

bool units_parse_count(struct bytes text, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value))
            return false;
    if (text.size == 0)
        return false;
    *out = value;
    return true;
}

bool units_parse_size(struct bytes text, uint64_t *out_bytes)
{
    struct term term;
    if (!take_term(&text, &term) || text.size > 0)
        return false;
    if (term.word.size == 0)
        return term.fraction.size == 0 && units_parse_count(term.whole, out_bytes);
    uint64_t bytes;
    /* Zero often means "no limit", so nothing may be rounded down to it. */
    if (!term_value(&term, size_units, &bytes) || (bytes == 0 && !term_is_zero(term)))
        return false;
    *out_bytes = bytes;
    return true;
}

bool units_parse_duration(struct bytes text, uint64_t *out_us)
{
    uint64_t total = 0;
    bool all_zero = true;
    do {
        struct term term;
        if (!take_term(&text, &term))
            return false;
        all_zero = all_zero && term_is_zero(term);
        if (term.word.size == 0 && all_zero && text.size == 0)
            break;
        /* "5M" is months to humantime and minutes to whoever types in capitals. As a retention
         * period, the wrong guess deletes data. */
        if (bytes_equal_text(term.word, "M"))
            return false;
        uint64_t us;
        if (!term_value(&term, duration_units, &us) || __builtin_add_overflow(total, us, &total))
            return false;
    } while (text.size > 0);
    if (total == 0 && !all_zero)
        return false;
    *out_us = total;
    return true;
}

bool units_parse_bool(struct bytes text, bool *out)
{
    bool value = is_one_of(text, "true yes on 1");
    if (!value && !is_one_of(text, "false no off 0"))
        return false;
    *out = value;
    return true;
}

static struct units_text format(uint64_t value, const struct unit *units)
{
    const struct unit *unit = units;
    while (unit->symbol == NULL || value % unit->times != 0)
        unit++;
    struct units_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / unit->times, unit->symbol);
    return out;
}

struct units_text units_format_size(uint64_t bytes)
{
    return bytes == 0 ? (struct units_text){"0"} : format(bytes, size_units);
}

struct units_text units_format_duration(uint64_t us)
{
    return us == 0 ? (struct units_text){"0"} : format(us, duration_units);
}

struct units_digits units_format_u128(struct u128 value)
{
    struct units_digits out;
    char *first = out.text + sizeof out.text;
    *--first = '\0';
    __uint128_t wide = (__uint128_t)value.high << 64 | value.low;
    for (; wide > UINT64_MAX; wide /= 10)
        *--first = (char)('0' + wide % 10);
    uint64_t rest = (uint64_t)wide; /* which divides much faster */
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    memmove(out.text, first, (size_t)(out.text + sizeof out.text - first));
    return out;
}
