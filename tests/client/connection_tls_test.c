/* TLS, against a real server whose certificate is for 127.0.0.1 and broker.test. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "client/scene.h"

struct text {
    char text[512];
};

struct fixture {
    struct server_rig rig;
    struct text own, foreign; /* files with a certificate and its key */
    struct text cert_setting, key_setting;
    const char *settings[3];
};

static struct text write_identity(const struct server_rig *rig, const char *name, const char *hosts,
                                  long lifetime_s)
{
    struct text path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s.pem", rig->directory, name);
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_NAME *subject = X509_get_subject_name(certificate);
    X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, hosts);
    X509_set_version(certificate, X509_VERSION_3);
    X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const uint8_t *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, subject);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime_s);
    X509_add_ext(certificate, names, -1);
    X509_set_pubkey(certificate, key);
    assert_true(X509_sign(certificate, key, NULL) > 0);
    FILE *file = fopen(path.text, "we");
    assert_non_null(file);
    PEM_write_X509(file, certificate);
    PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL);
    assert_int_equal(fclose(file), 0);
    X509_EXTENSION_free(names);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return path;
}

static int set_up(void **state)
{
    struct fixture *f = *state = test_calloc(1, sizeof *f);
    server_rig_open(&f->rig);
    f->own = write_identity(&f->rig, "own", "IP:127.0.0.1,DNS:broker.test", 3600);
    f->foreign = write_identity(&f->rig, "foreign", "IP:127.0.0.1,DNS:broker.test", 3600);
    (void)snprintf(f->cert_setting.text, sizeof f->cert_setting, "tls.cert_file=%.400s",
                   f->own.text);
    (void)snprintf(f->key_setting.text, sizeof f->key_setting, "tls.key_file=%.400s", f->own.text);
    f->settings[0] = f->cert_setting.text;
    f->settings[1] = f->key_setting.text;
    f->rig.settings = f->settings;
    server_rig_start(&f->rig);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    server_rig_close(&f->rig);
    test_free(f);
    return 0;
}

#define TLS_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define TLS(...) OPTIONS(client, .tls = true, __VA_ARGS__)

static enum hr_status try_connect(const char *url, const struct hr_client_options *options,
                                  struct hr_error *err)
{
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_connect(url, options, &client, err);
    if (status == HR_OK)
        status = hr_ping(client, err);
    hr_client_close(client);
    return status;
}

static void the_authority_and_the_name_are_verified(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    const char *url = f->rig.url;
    const char *own = f->own.text;
    assert_ok(try_connect(url, TLS(.tls_ca_file = own), &err));
    assert_ok(try_connect(url, TLS(.tls_ca_file = own, .tls_name = "broker.test"), &err));
    assert_status(try_connect(url, TLS(.tls_ca_file = own, .tls_name = "other.test"), &err),
                  HR_TLS);
    assert_status(try_connect(url, TLS(.tls_ca_file = f->foreign.text), &err), HR_TLS);
    /* Nor is it tried again, as that could not end differently. */
    assert_status(
        try_connect(url, TLS(.wait_for_server = true, .connect_timeout_us = HOUR_US), &err),
        HR_TLS);
    assert_ok(try_connect(url, TLS(.tls_insecure = true, .tls_name = "other.test"), &err));
    assert_int_not_equal(try_connect(url, TLS(.tls_ca_file = f->rig.directory), &err), HR_OK);

    char with_keys[1024];
    (void)snprintf(with_keys, sizeof with_keys, "%s?tls_ca_file=%s&tls_domain=broker.test", url,
                   own);
    assert_ok(try_connect(with_keys, NULL, &err));
}

static void a_certificate_for_another_host_or_time_is_refused(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    static const struct {
        const char *hosts;
        long lifetime_s;
    } cases[] = {{"DNS:broker.test", 3600}, {"IP:127.0.0.1", -60}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        server_rig_stop(&f->rig);
        write_identity(&f->rig, "own", cases[i].hosts, cases[i].lifetime_s);
        server_rig_start(&f->rig);
        assert_status(try_connect(f->rig.url, TLS(.tls_ca_file = f->own.text), &err), HR_TLS);
    }
}

static void neither_side_falls_back_to_plain_text(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    assert_int_not_equal(try_connect(f->rig.url, NULL, &err), HR_OK);
    server_rig_stop(&f->rig);
    f->rig.settings = NULL;
    server_rig_start(&f->rig);
    assert_int_not_equal(
        try_connect(f->rig.url, TLS(.tls_insecure = true, .connect_timeout_us = SHORT_TIMEOUT_US),
                    &err),
        HR_OK);
    assert_ok(try_connect(f->rig.url, NULL, &err));
}

static void large_messages_cross_it_both_ways_and_through_a_kill(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    struct scene scene = {.client = server_rig_connect(&f->rig, TLS(.tls_ca_file = f->own.text))};
    struct hr_producer *producer = scene_producer(&scene, BACKGROUND());
    struct hr_consumer *consumer = scene_consumer(&scene, NULL);
    uint8_t *payload = test_malloc(3 * MIB);
    for (size_t i = 0; i < 3 * MIB; i++)
        payload[i] = (uint8_t)(i % 251);
    for (uint64_t round = 0; round < 2; round++) {
        struct hr_message sent = {sizeof sent, .payload = payload, .payload_size = 3 * MIB};
        store_u64(payload, round);
        assert_no_message(consumer);
        server_rig_freeze(&f->rig);
        assert_ok(hr_producer_send(producer, &sent, 1, NULL, NULL, &err));
        linger();
        server_rig_kill(&f->rig);
        server_rig_start(&f->rig);
        const struct hr_polled_message *message = next_message(consumer);
        assert_int_equal(message->payload_size, sent.payload_size);
        assert_memory_equal(message->payload, payload, sent.payload_size);
    }
    test_free(payload);
    finish_producer(producer);
    finish_consumer(consumer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TLS_TEST(the_authority_and_the_name_are_verified),
        TLS_TEST(a_certificate_for_another_host_or_time_is_refused),
        TLS_TEST(neither_side_falls_back_to_plain_text),
        TLS_TEST(large_messages_cross_it_both_ways_and_through_a_kill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
