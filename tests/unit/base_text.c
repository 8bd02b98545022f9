#include "rig/check.h"

#include "base/text.h"

static void characters_decode_at_each_boundary(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint32_t character;
    } cases[] = {
        {"\x7f", 0x7f},
        {"\xc2\x80", 0x80},
        {"\xdf\xbf", 0x7ff},
        {"\xe0\xa0\x80", 0x800},
        {"\xed\x9f\xbf", 0xd7ff},
        {"\xee\x80\x80", 0xe000},
        {"\xf0\x90\x80\x80", 0x10000},
        {"\xf4\x8f\xbf\xbf", 0x10ffff},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct bytes text = bytes_of_text(cases[i].text);
        uint32_t character = 0;
        assert_int_equal(text_decode(text, &character), text.size);
        assert_int_equal(character, cases[i].character);
        assert_true(text_is_utf8(text));
        text.size--;
        assert_int_equal(text_decode(text, &character), 0);
    }
}

static void overlong_forms_and_surrogates_are_not_utf8(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "\x80",         "\xc0\x80",         "\xc1\xbf",         "\xe0\x9f\xbf", "\xed\xa0\x80",
        "\xed\xbf\xbf", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xff",         "\xc3(",
        "ok\xc3"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(text_is_utf8(bytes_of_text(bad[i])));
    assert_true(text_is_utf8((struct bytes){0}));
}

static void assert_escapes(const char *text, const char *expected)
{
    char out[64];
    assert_int_equal(text_escape(out, sizeof out, bytes_of_text(text)), strlen(expected));
    assert_string_equal(out, expected);
}

static void escaping_leaves_only_printable_text(void **state)
{
    (void)state;
    assert_escapes("caf\u00e9 \U0001f30a %s", "caf\u00e9 \U0001f30a %s");
    assert_escapes("a\r\n\x1b[2J\x7f", "a\\x0d\\x0a\\x1b[2J\\x7f");
    assert_escapes("\xff!", "\\xff!");
    assert_escapes("\xc2\x9b", "\\xc2\\x9b");
    assert_escapes("\u2028", "\\xe2\\x80\\xa8");
}

static void escaping_cuts_between_characters(void **state)
{
    (void)state;
    for (size_t capacity = 1; capacity < 24; capacity++) {
        char out[24];
        memset(out, '#', sizeof out);
        size_t size =
            text_escape(out, capacity, bytes_of_text("\U0001f30a\n\u00e9\U0001f30a\n\n\n"));
        assert_int_equal(strlen(out), size);
        assert_true(text_is_utf8(bytes_of_text(out)));
        assert_int_equal(out[capacity], '#');
    }
}

static void cutting_and_trimming_take_a_list_apart(void **state)
{
    (void)state;
    struct bytes rest = bytes_of_text(" a b\t,, ,c");
    static const char *const parts[] = {"a b", "", "", "c", ""};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        assert_true(bytes_equal(text_trim(text_cut(&rest, ',')), bytes_of_text(parts[i])));
    assert_int_equal(rest.size, 0);
}

static void a_word_matches_whole_in_any_case(void **state)
{
    (void)state;
    assert_true(text_is_word(bytes_of_text("GZip"), "gzip"));
    assert_true(text_is_word((struct bytes){0}, ""));
    assert_false(text_is_word(bytes_of_text("gzi"), "gzip"));
    assert_false(text_is_word(bytes_of_text("gzipped"), "gzip"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(characters_decode_at_each_boundary),
        cmocka_unit_test(overlong_forms_and_surrogates_are_not_utf8),
        cmocka_unit_test(escaping_leaves_only_printable_text),
        cmocka_unit_test(escaping_cuts_between_characters),
        cmocka_unit_test(cutting_and_trimming_take_a_list_apart),
        cmocka_unit_test(a_word_matches_whole_in_any_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
