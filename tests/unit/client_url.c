#include <stdio.h>
#include <string.h>

#include "client/url.h"
#include "rig/check.h"

static void urls_are_split_and_decoded(void **state)
{
    (void)state;
    static const struct {
        const char *text, *username, *password, *address;
    } cases[] = {
        {"iggy://iggy:secret@127.0.0.1:8090", "iggy", "secret", "127.0.0.1:8090"},
        {"iggy+tcp://a:b@broker-1.test:1/", "a", "b", "broker-1.test:1"},
        {"IGGY://a%3Ab:%40%2f%25+%C3%a9@[::1]:65535", "a:b", "@/%+\xc3\xa9", "[::1]:65535"},
        {"iggy://a:p@s:s/w?d@[::1]", "a", "p@s:s/w?d", "[::1]:8090"},
        {"iggy://localhost", "", "", "localhost:8090"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_error err;
        struct url url;
        assert_ok(url_parse(cases[i].text, &url, &err));
        assert_int_equal(url.has_login, cases[i].username[0] != '\0');
        assert_string_equal(url.username, cases[i].username);
        assert_string_equal(url.password, cases[i].password);
        assert_string_equal(url.address, cases[i].address);
    }
}

static void bad_urls_are_refused_without_being_quoted(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "iggy://",
        "http://u:secret@h",
        "u:secret@h:1",
        "iggy://secret@h",
        "iggy://u:secret",
        "iggy://u:secret@",
        "iggy://:secret@h",
        "iggy://secret:@h",
        "iggy://u:secret%@h",
        "iggy://u:secret%4@h",
        "iggy://u:secret%g0@h",
        "iggy://u:secret%00@h",
        "iggy://u:secret@h:",
        "iggy://u:secret@h:0",
        "iggy://u:secret@h:65536",
        "iggy://u:secret@h:99999999999999999999999",
        "iggy://u:secret@[::1",
        "iggy://u:secret@[]",
        "iggy://u:secret@::1",
        "iggy://u:p@h:1/secret",
        "iggy://h?password=secret",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct hr_error err;
        struct url url;
        assert_status(url_parse(texts[i], &url, &err), HR_INVALID_ARGUMENT);
        assert_null(strstr(err.message, "secret"));
    }
}

static void parts_may_have_255_bytes(void **state)
{
    (void)state;
    struct hr_error err;
    struct url url;
    char text[600];
    (void)snprintf(text, sizeof text, "iggy://u:%0255d@%0255d:65535", 0, 0);
    assert_ok(url_parse(text, &url, &err));
    assert_int_equal(strlen(url.password), 255);
    assert_int_equal(strlen(url.address), 261);
    (void)snprintf(text, sizeof text, "iggy://u:%0256d@h", 0);
    assert_status(url_parse(text, &url, &err), HR_INVALID_ARGUMENT);
    (void)snprintf(text, sizeof text, "iggy://%0256d", 0);
    assert_status(url_parse(text, &url, &err), HR_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_split_and_decoded),
        cmocka_unit_test(bad_urls_are_refused_without_being_quoted),
        cmocka_unit_test(parts_may_have_255_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
