#include "rig/check.h"

#include "base/base64.h"
#include "rig/dice.h"

static bool decodes(const char *text, enum base64_form form)
{
    uint8_t data[2048];
    size_t size = 0;
    return base64_decode(bytes_of_text(text), form, data, sizeof data, &size);
}

static void both_forms_have_their_alphabet_and_padding(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "", ""},
        {"f", "Zg==", "Zg"},
        {"fo", "Zm8=", "Zm8"},
        {"foo", "Zm9v", "Zm9v"},
        {"\xfb\xff\xbf\xfb", "+/+/+w==", "-_-_-w"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        for (enum base64_form form = BASE64_STANDARD; form <= BASE64_URL; form++) {
            char text[16];
            uint8_t data[4];
            size_t size = base64_encode(bytes_of_text(cases[i][0]), form, text);
            assert_string_equal(text, cases[i][1 + form]);
            assert_int_equal(size, strlen(text));
            assert_true(base64_decode(bytes_of_text(text), form, data, sizeof data, &size));
            assert_true(bytes_equal((struct bytes){data, size}, bytes_of_text(cases[i][0])));
        }
    }
}

static void every_size_comes_back_and_needs_its_room(void **state)
{
    (void)state;
    struct dice dice = {1};
    uint8_t data[1600];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)dice_next(&dice);
    for (size_t size = 1; size <= sizeof data; size++) {
        enum base64_form form = size % 2 == 0 ? BASE64_URL : BASE64_STANDARD;
        char *text = test_malloc(BASE64_CAPACITY(size));
        uint8_t *back = test_malloc(size);
        size_t got = 0;
        base64_encode((struct bytes){data, size}, form, text);
        assert_false(base64_decode(bytes_of_text(text), form, back, size - 1, &got));
        assert_true(base64_decode(bytes_of_text(text), form, back, size, &got));
        assert_true(bytes_equal((struct bytes){back, got}, (struct bytes){data, size}));
        test_free(back);
        test_free(text);
    }
}

static void other_spellings_are_refused(void **state)
{
    (void)state;
    static const char *const never[] = {
        "Z",    "=",   "====",  "Zg=",    "Zg===", "Z===", "Zh==",     "Zh",
        "Zm9=", "Zm9", " Zm9v", "Zm9v\n", "Zm 9v", "Z=9v", "Zg==Zg==", "Zm\xffv"};
    for (size_t i = 0; i < ARRAY_LENGTH(never); i++)
        assert_false(decodes(never[i], BASE64_STANDARD) || decodes(never[i], BASE64_URL));
    assert_false(decodes("Zg", BASE64_STANDARD) || decodes("-_-_", BASE64_STANDARD));
    assert_false(decodes("Zg==", BASE64_URL) || decodes("+/+/", BASE64_URL));

    /* Long text is decoded in pieces, and padding may end only the last. */
    char text[1040] = "";
    memset(text, 'A', 1028);
    assert_true(decodes(text, BASE64_STANDARD));
    text[1023] = '=';
    assert_false(decodes(text, BASE64_STANDARD));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_forms_have_their_alphabet_and_padding),
        cmocka_unit_test(every_size_comes_back_and_needs_its_room),
        cmocka_unit_test(other_spellings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
