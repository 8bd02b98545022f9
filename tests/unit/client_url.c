#include <stdio.h>
#include <string.h>

#include "client/config.h"
#include "rig/check.h"

static enum hr_status load(const char *url, struct client_config *out, struct hr_error *err)
{
    return config_load(url, &(struct hr_client_options){0}, out, err);
}

static void urls_are_split_and_decoded(void **state)
{
    (void)state;
    static const struct {
        const char *text, *username, *secret, *address, *host;
    } cases[] = {
        {"iggy://iggy:secret@127.0.0.1:8090", "iggy", "secret", "127.0.0.1:8090", "127.0.0.1"},
        {"iggy+tcp://a:b@broker-1.test:1/", "a", "b", "broker-1.test:1", "broker-1.test"},
        {"IGGY://a%3Ab:%40%2f%25+%C3%a9@[::1]:65535", "a:b", "@/%+\xc3\xa9", "[::1]:65535", "::1"},
        {"iggy://a:p@s:s/w?d@[::1]", "a", "p@s:s/w?d", "[::1]:8090", "::1"},
        {"iggy://iggypat-a%2Fb@h", "", "a/b", "h:8090", "h"},
        {"iggy://localhost", "", "", "localhost:8090", "localhost"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_error err;
        struct client_config config;
        assert_ok(load(cases[i].text, &config, &err));
        assert_string_equal(config.credentials.username, cases[i].username);
        assert_string_equal(config.credentials.secret, cases[i].secret);
        assert_string_equal(config.address, cases[i].address);
        assert_string_equal(config.tls_name, cases[i].host);
    }
}

static void options_beat_the_url_which_beats_the_defaults(void **state)
{
    (void)state;
    struct hr_error err;
    struct client_config config;
    const char *url = "iggy://ann@h?request_timeout=2s&connect_timeout=3s&reconnection_retries=4"
                      "&tls=true&tls_validate_certificate=false&tls_domain=d&nodelay=true";
    struct hr_client_options options = {.password = "p", .connect_timeout_us = 7, .tls_name = "n"};
    assert_ok(config_load(url, &options, &config, &err));
    assert_string_equal(config.credentials.username, "ann");
    assert_string_equal(config.credentials.secret, "p");
    assert_int_equal(config.request_timeout_us, 2000000);
    assert_int_equal(config.connect_timeout_us, 7);
    assert_int_equal(config.heartbeat_interval_us, 5000000);
    assert_int_equal(config.reconnect_retries, 4);
    assert_true(config.tls && !config.tls_verifies);
    assert_string_equal(config.tls_name, "n");
}

static void naming_an_authority_never_leaves_tls_off_by_accident(void **state)
{
    (void)state;
    struct hr_error err;
    struct client_config config;
    assert_ok(load("iggy://h?tls_ca_file=/a%20b.pem", &config, &err));
    assert_true(config.tls && config.tls_verifies);
    assert_string_equal(config.tls_ca_file, "/a b.pem");
    assert_ok(load("iggy://h?tls_ca_file=a.pem&tls=false", &config, &err));
    assert_false(config.tls);
    struct hr_client_options options = {.tls_ca_file = "a.pem"};
    assert_status(config_load("iggy://h", &options, &config, &err), HR_INVALID_ARGUMENT);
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
        "iggy://h?tls=secret",
        "iggy://h?request_timeout=0",
        "iggy://h?tls=true&",
        "iggy://iggypat-@h",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct hr_error err;
        struct client_config url;
        assert_status(load(texts[i], &url, &err), HR_INVALID_ARGUMENT);
        assert_null(strstr(err.message, "secret"));
    }
}

static void parts_may_have_255_bytes(void **state)
{
    (void)state;
    struct hr_error err;
    struct client_config url;
    char text[600];
    (void)snprintf(text, sizeof text, "iggy://u:%0255d@%0255d:65535", 0, 0);
    assert_ok(load(text, &url, &err));
    assert_int_equal(strlen(url.credentials.secret), 255);
    assert_int_equal(strlen(url.address), 261);
    (void)snprintf(text, sizeof text, "iggy://u:%0256d@h", 0);
    assert_status(load(text, &url, &err), HR_INVALID_ARGUMENT);
    (void)snprintf(text, sizeof text, "iggy://%0256d", 0);
    assert_status(load(text, &url, &err), HR_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_split_and_decoded),
        cmocka_unit_test(options_beat_the_url_which_beats_the_defaults),
        cmocka_unit_test(naming_an_authority_never_leaves_tls_off_by_accident),
        cmocka_unit_test(bad_urls_are_refused_without_being_quoted),
        cmocka_unit_test(parts_may_have_255_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
