#include "rig/check.h"

#include <stdlib.h>

#include "json/scan.h"

/* In a block of its exact size, so that ASan sees any read beyond it. */
static enum hr_status scan_front(const char *text, size_t size)
{
    uint8_t *copy = malloc(MAX(size, 1U));
    assert_non_null(copy);
    memcpy(copy, text, size);
    enum hr_status status = json_scan_value((struct bytes){copy, size}, NULL);
    free(copy);
    return status;
}

static void no_part_of_a_document_passes_for_it(void **state)
{
    (void)state;
    static const char whole[] =
        "{\"a\\u00e9\\n\" : [true, false, null, -0.5e+10, \"\xf0\x9f\x98\x80\", {}, [ ]]}";
    for (size_t size = 0; size < strlen(whole); size++)
        assert_int_equal(scan_front(whole, size), HR_MALFORMED);
    assert_int_equal(scan_front(whole, strlen(whole)), HR_OK);
    assert_int_equal(scan_front(whole, sizeof whole), HR_MALFORMED);
}

static void what_lenient_parsers_take_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "01",
        "1.",
        ".5",
        "+1",
        "1e",
        "-",
        "NaN",
        "True",
        "'a'",
        "[1,]",
        "{\"a\":1,}",
        "{a:1}",
        "[1 2]",
        "{\"a\"}",
        "\"\\x\"",
        "\"\t\"",
        "\"\\u12g4\"",
        "\"\xc0\x80\"",
        "\"\xed\xa0\x80\"",
        "1 // one",
        "[1}",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        if (scan_front(texts[i], strlen(texts[i])) != HR_MALFORMED)
            fail_msg("%s has passed", texts[i]);
}

static void escapes_become_utf8(void **state)
{
    (void)state;
    static const char wanted[] = "a/\n\0\u00e9\u20ac\U0001f600\ufffd\u00e9\ufffd\ufffd";
    struct buffer text = {0};
    json_scan_unquote(
        bytes_of_text("\"a\\/\\n\\u0000\\u00E9\\u20ac\\ud83d\\ude00\\ud83d\\u00e9\\ude00\\ud83d\""),
        &text);
    assert_int_equal(text.size, sizeof wanted - 1);
    assert_memory_equal(text.data, wanted, text.size);
    buffer_free(&text);
}

static void numbers_compare_exactly(void **state)
{
    (void)state;
    /* Rising, and each written in two ways. */
    static const char *const numbers[][2] = {
        {"-1e400", "-10E399"},
        {"-2", "-2.000"},
        {"-1.5", "-15e-1"},
        {"-0", "0.0e99"},
        {"1e-400", "0.01e-398"},
        {"0.05", "5e-2"},
        {"1.1", "1.10"},
        {"1.1000000000000000000000001", "11.000000000000000000000001e-1"},
        {"100", "1e+002"},
        {"18446744073709551616", "1.8446744073709551616e19"},
        {"18446744073709551617", "18446744073709551617.0"},
        {"1e99999999999999999999999", "1E99999999999999999999999"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        for (size_t j = 0; j < ARRAY_LENGTH(numbers); j++) {
            int order = json_scan_compare_numbers(bytes_of_text(numbers[i][0]),
                                                  bytes_of_text(numbers[j][1]));
            if ((order < 0) != (i < j) || (order > 0) != (i > j))
                fail_msg("%s and %s give %d", numbers[i][0], numbers[j][1], order);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_part_of_a_document_passes_for_it),
        cmocka_unit_test(what_lenient_parsers_take_is_refused),
        cmocka_unit_test(escapes_become_utf8),
        cmocka_unit_test(numbers_compare_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
