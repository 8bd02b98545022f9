#include "net/address.h"
#include "rig/check.h"

static void addresses_format_as_they_were_written(void **state)
{
    (void)state;
    static const struct {
        const char *text, *host;
        uint16_t port;
        bool loopback;
    } cases[] = {
        {"127.0.0.1:8090", "127.0.0.1", 8090, true},
        {"127.9.9.9:0", "127.9.9.9", 0, true},
        {"0.0.0.0:65535", "0.0.0.0", 65535, false},
        {"[::1]:1", "::1", 1, true},
        {"[::]:80", "::", 80, false},
        {"[::ffff:127.0.0.1]:80", "::ffff:127.0.0.1", 80, true},
        {"[::ffff:192.0.2.1]:80", "::ffff:192.0.2.1", 80, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_error err;
        struct address address;
        assert_ok(address_resolve(cases[i].text, &address, &err));
        assert_string_equal(address_format(&address).text, cases[i].text);
        assert_string_equal(address_format_host(&address).text, cases[i].host);
        assert_int_equal(address_port(&address), cases[i].port);
        assert_int_equal(address_is_loopback(&address), cases[i].loopback);
    }
}

static void localhost_is_ipv4(void **state)
{
    (void)state;
    struct hr_error err;
    struct address address;
    assert_ok(address_resolve("localhost:7", &address, &err));
    assert_string_equal(address_format(&address).text, "127.0.0.1:7");
}

static void wrong_shapes_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",       "127.0.0.1",       "127.0.0.1:",   ":80",          "[]:80",        "::1:80",
        "[::1:8", "127.0.0.1:65536", "127.0.0.1:-1", "127.0.0.1:8x", "127.0.0.1: 8", "[::1]",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct hr_error err;
        struct address address;
        assert_status(address_resolve(texts[i], &address, &err), HR_INVALID_ARGUMENT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_format_as_they_were_written),
        cmocka_unit_test(localhost_is_ipv4),
        cmocka_unit_test(wrong_shapes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
