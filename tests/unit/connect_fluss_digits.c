#include "rig/check.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "connect/sources/fluss/digits.h"
#include "rig/dice.h"

static const char *text_of_double(char text[DIGITS_SIZE_MAX + 1], double value)
{
    *digits_of_double(text, value) = '\0';
    return text;
}

static void doubles_have_their_usual_form(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.0, "0.0"},
        {-0.0, "-0.0"},
        {1200, "1200.0"},
        {-0.1, "-0.1"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e-5, "0.00001"},
        {1.5e-6, "1.5e-6"},
        {1e15, "1000000000000000.0"},
        {1e16, "1e16"},
        {1e23, "1e23"},
        {DBL_MAX, "1.7976931348623157e308"},
        {-DBL_MIN, "-2.2250738585072014e-308"},
        {DBL_TRUE_MIN, "5e-324"},
    };
    char text[DIGITS_SIZE_MAX + 1];
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_string_equal(text_of_double(text, cases[i].value), cases[i].text);
}

static int significant_digits(const char *text)
{
    int count = 0, through_last = 0;
    for (; *text != '\0' && *text != 'e'; text++) {
        count += (*text > '0' && *text <= '9') || (*text == '0' && count > 0);
        if (*text > '0' && *text <= '9')
            through_last = count;
    }
    return through_last;
}

static void any_double_reads_back_and_no_fewer_digits_do(void **state)
{
    (void)state;
    struct dice dice = {1};
    for (int i = 0; i < 200000; i++) {
        /* Mostly of the sizes that take the fast path, and often with few bits. */
        uint64_t exponent = i % 8 == 0 ? dice_below(&dice, 2047) : 970 + dice_below(&dice, 120);
        unsigned cleared = i % 2 == 0 ? 0 : dice_below(&dice, 53);
        uint64_t bits = exponent << 52 | dice_next(&dice) >> 12 >> cleared << cleared;
        double value;
        memcpy(&value, &bits, sizeof value);
        char text[DIGITS_SIZE_MAX + 1], shorter[DIGITS_SIZE_MAX];
        int digits = significant_digits(text_of_double(text, value));
        (void)snprintf(shorter, sizeof shorter, "%.*e", MIN(MAX(digits - 2, 0), 17), value);
        if (strtod(text, NULL) != value || (digits > 1 && strtod(shorter, NULL) == value))
            fail_msg("%a became %s", value, text);
    }
}

static void integers_and_decimals_keep_every_digit(void **state)
{
    (void)state;
    static const struct {
        __int128_t unscaled;
        unsigned scale;
        const char *text;
    } cases[] = {
        {0, 0, "0"},
        {-5, 2, "-0.05"},
        {100, 2, "1.00"},
        {1, 38, "0.00000000000000000000000000000000000001"},
        {(__int128_t)1 << 64, 1, "1844674407370955161.6"},
        {(__int128_t)((__uint128_t)1 << 127), 38, "-1.70141183460469231731687303715884105728"},
    };
    char text[DIGITS_SIZE_MAX + 1];
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        *digits_of_decimal(text, cases[i].unscaled, cases[i].scale) = '\0';
        assert_string_equal(text, cases[i].text);
    }
    *digits_of_integer(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036854775808");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_have_their_usual_form),
        cmocka_unit_test(any_double_reads_back_and_no_fewer_digits_do),
        cmocka_unit_test(integers_and_decimals_keep_every_digit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
