#include "rig/check.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"

#define MINUTE_US (60 * SECOND_US)
#define DAY_US (86400 * SECOND_US)

typedef bool parser(struct bytes text, uint64_t *out);

static void accepts(parser *parse, const char *text, uint64_t expected)
{
    uint64_t value = ~expected;
    if (!parse(bytes_of_text(text), &value) || value != expected)
        fail_msg("\"%s\": expected %" PRIu64 ", got %" PRIu64, text, expected, value);
}

static void refuses(parser *parse, const char *const *texts, size_t count)
{
    uint64_t value = 42;
    for (size_t i = 0; i < count; i++)
        if (parse(bytes_of_text(texts[i]), &value) || value != 42)
            fail_msg("\"%s\" gave %" PRIu64, texts[i], value);
    assert_false(parse((struct bytes){0}, &value));
}

static void counts_are_digits_only(void **state)
{
    (void)state;
    accepts(units_parse_count, "0", 0);
    accepts(units_parse_count, "010", 10);
    accepts(units_parse_count, "18446744073709551615", UINT64_MAX);
    static const char *const bad[] = {"",     "-1",  "+1",    " 1", "1 ",
                                      "0x10", "1.0", "1,000", "1k", "18446744073709551616"};
    refuses(units_parse_count, bad, ARRAY_LENGTH(bad));
}

static void sizes_take_decimal_and_binary_units(void **state)
{
    (void)state;
    accepts(units_parse_size, "512", 512);
    accepts(units_parse_size, "512 bytes", 512);
    accepts(units_parse_size, "0 MiB", 0);
    accepts(units_parse_size, "10MB", 10000000);
    accepts(units_parse_size, " 10\tmib ", 10 * MIB);
    accepts(units_parse_size, "10Mi", 10 * MIB);
    accepts(units_parse_size, "1.5 GiB", 1536 * MIB);
    accepts(units_parse_size, "1.07 GB", 1070000000);
    accepts(units_parse_size, "1.1KiB", 1126);
    accepts(units_parse_size, "0.99999999999999999999999999 kB", 999);
    accepts(units_parse_size, "16383 PiB", 16383 * MIB * GIB);
    static const char *const bad[] = {"",     "MB",    "-1MB",    "1.5",    "1.MB",
                                      ".5MB", "1,5GB", "1MB 2kB", "1 000",  "1 M B",
                                      "1e3",  "0.1B",  "1s",      "1.2.3k", "16384 PiB"};
    refuses(units_parse_size, bad, ARRAY_LENGTH(bad));
}

static void durations_add_their_terms(void **state)
{
    (void)state;
    accepts(units_parse_duration, "0", 0);
    accepts(units_parse_duration, "0s", 0);
    accepts(units_parse_duration, "250MS", 250000);
    accepts(units_parse_duration, "1.5s", 1500000);
    accepts(units_parse_duration, "7d", 7 * DAY_US);
    accepts(units_parse_duration, " 7 Days ", 7 * DAY_US);
    accepts(units_parse_duration, "2weeks", 14 * DAY_US);
    accepts(units_parse_duration, "1h 30m", 90 * MINUTE_US);
    accepts(units_parse_duration, "1h30min", 90 * MINUTE_US);
    accepts(units_parse_duration, "1month", 3044 * DAY_US / 100);
    accepts(units_parse_duration, "4years", 1461 * DAY_US);
    accepts(units_parse_duration, "3\u00b5s", 3);
    accepts(units_parse_duration, "1s 2ms 3us 999ns", 1002003);
    accepts(units_parse_duration, "18446744073709551615us", UINT64_MAX);
}

static void doubtful_durations_are_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "",     " ",      "5",     "1h 30", "0 5s", "s",   "-1s",     "5M",
        "1,5s", "1h,30m", "999ns", "1 s s", "1MB",  "1:0", "600000y", "18446744073709551615us 1us"};
    refuses(units_parse_duration, bad, ARRAY_LENGTH(bad));
}

static void parsers_stop_at_the_end_of_their_input(void **state)
{
    (void)state;
    uint64_t value = 0;
    assert_true(units_parse_duration((struct bytes){(const uint8_t *)"5ms", 2}, &value));
    assert_int_equal(value, 5 * MINUTE_US);
    assert_false(units_parse_duration((struct bytes){(const uint8_t *)"5s\0", 3}, &value));
}

static void booleans_have_four_spellings(void **state)
{
    (void)state;
    static const char *const words[] = {"false", "true", "No", "YES", "off", "On", "0", "1"};
    bool value = true;
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        assert_true(units_parse_bool(bytes_of_text(words[i]), &value));
        assert_int_equal(value, i % 2);
    }
    assert_false(units_parse_bool(bytes_of_text(""), &value));
    assert_false(units_parse_bool(bytes_of_text("true yes"), &value));
    assert_false(units_parse_bool(bytes_of_text("2"), &value));
}

static void formatting_picks_the_largest_exact_unit(void **state)
{
    (void)state;
    assert_string_equal(units_format_size(0).text, "0");
    assert_string_equal(units_format_size(1025).text, "1025B");
    assert_string_equal(units_format_size(10000000).text, "10MB");
    assert_string_equal(units_format_size(1536 * MIB).text, "1536MiB");
    assert_string_equal(units_format_duration(500000).text, "500ms");
    assert_string_equal(units_format_duration(90 * MINUTE_US).text, "90m");
    assert_string_equal(units_format_duration(7 * DAY_US).text, "7d");
}

static void formatted_text_parses_back(void **state)
{
    (void)state;
    for (uint64_t factor = 2; factor <= 60; factor++) {
        for (uint64_t value = 1; value <= UINT64_MAX / factor; value *= factor) {
            accepts(units_parse_size, units_format_size(value).text, value);
            accepts(units_parse_size, units_format_size(~value).text, ~value);
            accepts(units_parse_duration, units_format_duration(value).text, value);
            accepts(units_parse_duration, units_format_duration(value - 1).text, value - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_digits_only),
        cmocka_unit_test(sizes_take_decimal_and_binary_units),
        cmocka_unit_test(durations_add_their_terms),
        cmocka_unit_test(doubtful_durations_are_refused),
        cmocka_unit_test(parsers_stop_at_the_end_of_their_input),
        cmocka_unit_test(booleans_have_four_spellings),
        cmocka_unit_test(formatting_picks_the_largest_exact_unit),
        cmocka_unit_test(formatted_text_parses_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
