/* Opening, logging in, reconnecting and closing, against a real server. */
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "client/scene.h"

#define FEATURES (HR_FEATURE_IDEMPOTENCE | HR_FEATURE_LONG_POLLING | HR_FEATURE_EXPLANATIONS)
#define EAGER .reconnect_interval_us = MILLISECOND_US

static uint64_t connections(struct scene *scene)
{
    return proxy_counts(scene->proxy).connections;
}

/* A request that needs a login, and changes nothing. */
static enum hr_status who_is(struct hr_client *client, uint32_t *out_user, struct hr_error *err)
{
    const struct hr_connection_info *own = NULL;
    enum hr_status status = hr_connection_get_own(client, &own, err);
    if (status == HR_OK)
        *out_user = own->user_id;
    hr_info_free(own);
    return status;
}

static void assert_user(struct hr_client *client, uint32_t expected)
{
    struct hr_error err;
    uint32_t user = UINT32_MAX;
    assert_ok(who_is(client, &user, &err));
    assert_int_equal(user, expected);
}

static uint32_t add_ada(struct scene *scene)
{
    struct hr_error err;
    const struct hr_user_info *user = NULL;
    struct hr_permissions rights = {.global_rights = HR_RIGHT_READ_SERVERS};
    assert_ok(hr_user_create(scene->admin, "ada", "p%41ss@word",
                             OPTIONS(user, .permissions = &rights), &user, &err));
    uint32_t id = user->id;
    hr_info_free(user);
    return id;
}

static void a_client_connects_only_between_open_and_disconnect(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_client *client = scene_new_client(scene, NULL);
    for (uint64_t round = 1; round <= 2; round++) {
        assert_status(hr_ping(client, &err), HR_NOT_CONNECTED);
        assert_int_equal(connections(scene), round);
        assert_int_equal(hr_client_features(client) == 0, round == 1 || scene->is_iggy);
        assert_ok(hr_client_open(client, &err));
        assert_ok(hr_client_open(client, &err));
        assert_int_equal(scene_requests(scene, PROXY_LOGIN), round + 1);
        assert_int_equal(hr_client_features(client) & FEATURES, scene->is_iggy ? 0 : FEATURES);
        assert_user(client, 0);
        assert_ok(hr_client_disconnect(client));
    }
}

static void a_host_is_looked_up_by_name(void **state)
{
    struct scene *scene = *state;
    /* The name may stand for ::1 too, where this socket keeps the port and refuses to connect. */
    int other = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in6 name = {.sin6_family = AF_INET6,
                                .sin6_port = htons(proxy_port(scene->proxy)),
                                .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    assert_true(other < 0 || bind(other, (struct sockaddr *)&name, sizeof name) == 0 ||
                errno == EADDRNOTAVAIL);
    (void)snprintf(scene->url, sizeof scene->url, "iggy+tcp://iggy:iggy@localhost:%u",
                   proxy_port(scene->proxy));
    struct hr_client *client = scene_connect(scene, NULL);
    proxy_cut(scene->proxy);
    assert_user(client, 0);
    assert_int_equal(connections(scene), 3);
    if (other >= 0)
        close(other);
}

static void logins_are_kept_for_reconnecting_unless_they_fail(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_token token;
    uint32_t ada = add_ada(scene);
    (void)snprintf(scene->url, sizeof scene->url, "iggy://127.0.0.1:%u", proxy_port(scene->proxy));
    struct hr_client *client = scene_connect(scene, NULL);
    assert_ok(hr_ping(client, &err));
    assert_status(who_is(client, &ada, &err), HR_UNAUTHENTICATED);

    assert_ok(hr_login(client, "ada", "p%41ss@word", &err));
    proxy_cut(scene->proxy);
    assert_user(client, ada);
    assert_status(hr_login(client, "iggy", "not-the-secret", &err), HR_BAD_CREDENTIALS);
    assert_null(strstr(err.message, "not-the-secret"));
    assert_status(hr_login_with_token(client, "not-a-token", &err), HR_BAD_TOKEN);
    assert_user(client, ada);

    assert_ok(hr_token_create(scene->admin, "key", 0, &token, &err));
    assert_ok(hr_client_disconnect(client));
    assert_ok(hr_login_with_token(client, token.text, &err));
    proxy_cut(scene->proxy);
    assert_user(client, 0);
    assert_user(scene_connect(scene, OPTIONS(client, .token = token.text)), 0);
    assert_user(scene_connect(scene, OPTIONS(client, .username = "ada", .password = "p%41ss@word")),
                ada);
}

static void a_logout_ends_memberships_and_forgets_the_credentials(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint32_t user = 0;
    const struct hr_group_info *group = NULL;
    assert_ok(hr_group_create(scene->client, ORDERS, "billing", NULL, &err));
    assert_ok(hr_group_join(scene->client, ORDERS, hr_by_name("billing"), &err));
    assert_ok(hr_logout(scene->client, &err));
    assert_ok(hr_group_get(scene->admin, ORDERS, hr_by_name("billing"), &group, &err));
    assert_int_equal(group->member_count, 0);
    hr_info_free(group);
    assert_status(who_is(scene->client, &user, &err), HR_UNAUTHENTICATED);
    proxy_cut(scene->proxy);
    assert_ok(hr_ping(scene->client, &err));
    assert_status(who_is(scene->client, &user, &err), HR_UNAUTHENTICATED);
    assert_ok(hr_login(scene->client, "iggy", "iggy", &err));
    assert_user(scene->client, 0);
}

static void credentials_that_are_refused_later_fail_a_request_at_once(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    uint32_t ada = add_ada(scene);
    struct hr_client *client =
        scene_connect(scene, OPTIONS(client, .username = "ada", .password = "p%41ss@word",
                                     .request_timeout_us = HOUR_US));
    assert_ok(hr_user_change_password(client, hr_by_id(ada), "p%41ss@word", "second", &err));
    proxy_cut(scene->proxy);
    assert_user(client, ada);
    assert_ok(hr_user_change_password(scene->admin, hr_by_id(ada), "second", "third", &err));
    proxy_cut(scene->proxy);
    assert_status(hr_ping(client, &err), HR_BAD_CREDENTIALS);
    assert_status(hr_ping(client, &err), HR_BAD_CREDENTIALS);
}

static void only_a_request_that_changes_nothing_is_tried_once_more(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    proxy_spoil(scene->proxy, PROXY_PING, PROXY_LOSE_REPLY, 3);
    assert_status(hr_ping(scene->client, &err), HR_DISCONNECTED);
    assert_int_equal(scene_requests(scene, PROXY_PING), 2);
    assert_ok(hr_ping(scene->client, &err));

    proxy_spoil(scene->proxy, PROXY_OTHER, PROXY_LOSE_REPLY, 1);
    assert_status(hr_partitions_add(scene->client, ORDERS, 1, &err), HR_DISCONNECTED);
    assert_int_equal(scene_requests(scene, PROXY_OTHER), 1);
    scene_append(scene, 1, 0, 1); /* it was carried out */

    struct hr_polled *polled = NULL;
    proxy_spoil(scene->proxy, PROXY_POLL, PROXY_LOSE_REPLY, 1);
    assert_status(hr_poll(scene->client, ORDERS, OPTIONS(poll, .partition = 1, .auto_commit = true),
                          &polled, &err),
                  HR_DISCONNECTED);
}

static void a_bad_or_missing_reply_ends_the_connection(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    static const struct {
        enum proxy_fault fault;
        enum hr_status status;
    } cases[] = {{PROXY_SWALLOW_REPLY, HR_TIMEOUT},
                 {PROXY_STALL_REPLY, HR_TIMEOUT},
                 {PROXY_SHORTEN_REPLY, HR_MALFORMED},
                 {PROXY_INFLATE_REPLY, HR_MALFORMED},
                 {PROXY_MISNUMBER_REPLY, HR_MALFORMED}};
    struct hr_client *client =
        scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct hr_polled *polled = NULL;
        uint64_t before = connections(scene);
        proxy_spoil(scene->proxy, PROXY_POLL, cases[i].fault, 1);
        assert_status(hr_poll(client, ORDERS, NULL, &polled, &err), cases[i].status);
        assert_ok(hr_client_open(client, &err));
        assert_int_equal(connections(scene), before + 1);

        uint64_t timeout_us = cases[i].status == HR_TIMEOUT ? SHORT_TIMEOUT_US : HOUR_US;
        struct hr_client *other =
            scene_new_client(scene, OPTIONS(client, .connect_timeout_us = timeout_us));
        proxy_spoil(scene->proxy, PROXY_LOGIN, cases[i].fault, 1);
        assert_status(hr_client_open(other, &err), cases[i].status);
    }
}

static void a_request_waits_for_a_connection_as_long_as_it_is_allowed(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_client *timed =
        scene_connect(scene, OPTIONS(client, .request_timeout_us = SHORT_TIMEOUT_US));
    struct hr_client *counted = scene_connect(
        scene, OPTIONS(client, EAGER, .request_timeout_us = HOUR_US, .reconnect_retries = 3));
    struct hr_client *once = scene_connect(
        scene, OPTIONS(client, .request_timeout_us = HOUR_US, .reconnect_retries = HR_ZERO));
    struct hr_client *never = scene_connect(scene, OPTIONS(client, .no_reconnect = true));
    proxy_set_down(scene->proxy, true);
    uint64_t before = connections(scene);
    linger();
    assert_int_equal(connections(scene), before); /* an idle client does not try */
    assert_status(hr_ping(counted, &err), HR_NOT_CONNECTED);
    assert_int_equal(connections(scene), before + 4);
    assert_status(hr_ping(once, &err), HR_NOT_CONNECTED);
    assert_int_equal(connections(scene), before + 5);
    uint64_t began_us = clock_steady_us();
    assert_status(hr_ping(timed, &err), HR_NOT_CONNECTED);
    assert_true(clock_steady_us() - began_us >= SHORT_TIMEOUT_US);
    assert_in_range(connections(scene) - before - 5, 1, 8); /* the pause doubles from 20 ms */

    proxy_set_down(scene->proxy, false);
    assert_ok(hr_ping(counted, &err));
    assert_ok(hr_ping(once, &err));
    assert_int_not_equal(hr_ping(never, &err), HR_OK);
    assert_status(hr_ping(never, &err), HR_NOT_CONNECTED);
    assert_ok(hr_client_open(never, &err));
    assert_ok(hr_ping(never, &err));
}

struct call {
    pthread_t thread;
    enum hr_status (*function)(struct hr_client *client, struct hr_error *err);
    struct hr_client *client;
    enum hr_status status;
    struct hr_error err;
};

static void *run_call(void *context)
{
    struct call *call = context;
    call->status = call->function(call->client, &call->err);
    return NULL;
}

static void start_call(struct call *call)
{
    assert_int_equal(pthread_create(&call->thread, NULL, run_call, call), 0);
}

static void assert_call(struct call *call, enum hr_status expected)
{
    pthread_join(call->thread, NULL);
    assert_status_of(call->err, call->status, expected);
}

static void opening_waits_for_a_server_only_if_asked_to(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    server_rig_freeze(&scene->rig);
    struct hr_client *client =
        scene_new_client(scene, OPTIONS(client, .connect_timeout_us = SHORT_TIMEOUT_US));
    assert_status(hr_client_open(client, &err), HR_TIMEOUT);
    server_rig_kill(&scene->rig);
    assert_status(hr_client_connect(scene->rig.url, OPTIONS(client, .connect_timeout_us = HOUR_US),
                                    &client, &err),
                  HR_DISCONNECTED);
    assert_non_null(strstr(err.message, scene->rig.address));
    assert_int_not_equal(hr_client_connect(scene->rig.url,
                                           OPTIONS(client, .wait_for_server = true,
                                                   .connect_timeout_us = 100 * MILLISECOND_US),
                                           &client, &err),
                         HR_OK);

    struct call open = {.function = hr_client_open,
                        .client =
                            scene_new_client(scene, OPTIONS(client, EAGER, .wait_for_server = true,
                                                            .connect_timeout_us = HOUR_US))};
    start_call(&open);
    await(connections(scene) > 10);
    server_rig_start(&scene->rig);
    assert_call(&open, HR_OK);
}

static void heartbeats_keep_an_idle_connection(void **state)
{
    struct scene *scene = *state;
    uint64_t began_us = clock_steady_us();
    scene_connect(scene, OPTIONS(client, .heartbeat_interval_us = 20 * MILLISECOND_US));
    await(scene_requests(scene, PROXY_PING) >= 10);
    assert_true(clock_steady_us() - began_us >= 200 * MILLISECOND_US);
    assert_int_equal(connections(scene), 2);
}

static enum hr_status consume(struct hr_client *client, struct hr_error *err)
{
    struct hr_consumer *consumer = NULL;
    const struct hr_polled_message *message = NULL;
    enum hr_status status = hr_consumer_create(client, ORDERS, NULL, &consumer, err);
    if (status == HR_OK)
        status = hr_consumer_next(consumer, HR_UNLIMITED, &message, err);
    hr_consumer_close(consumer, NULL);
    return status;
}

static enum hr_status produce(struct hr_client *client, struct hr_error *err)
{
    struct hr_producer *producer = NULL;
    enum hr_status status = hr_producer_create(
        client, ORDERS, OPTIONS(producer, .retries = HR_UNLIMITED), &producer, err);
    if (status == HR_OK)
        status = send_numbers(producer, 0, 1, NULL, NULL, err);
    hr_producer_free(producer);
    return status;
}

static void a_disconnect_ends_every_call_that_waits(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_client *client = scene_connect(
        scene, OPTIONS(client, EAGER, .request_timeout_us = HOUR_US, .connect_timeout_us = HOUR_US,
                       .heartbeat_interval_us = HOUR_US, .wait_for_server = true));
    struct call calls[] = {{.function = consume, .client = client},
                           {.function = produce, .client = client},
                           {.function = hr_ping, .client = client},
                           {.function = hr_client_open, .client = client}};
    proxy_hold(scene->proxy, PROXY_SEND);
    start_call(&calls[0]);
    await(scene_requests(scene, PROXY_POLL) == 2);
    start_call(&calls[1]);
    await(scene_requests(scene, PROXY_SEND) == 1);
    start_call(&calls[2]);
    await(scene_requests(scene, PROXY_PING) == 1);
    assert_ok(hr_client_disconnect(client));
    assert_call(&calls[0], HR_NOT_CONNECTED);
    assert_call(&calls[1], HR_NOT_CONNECTED);
    assert_call(&calls[2], HR_DISCONNECTED);

    proxy_set_down(scene->proxy, true);
    start_call(&calls[3]);
    await(connections(scene) > 5);
    assert_ok(hr_client_disconnect(client));
    assert_call(&calls[3], HR_DISCONNECTED);
}

static enum hr_status open_ping_and_disconnect(struct hr_client *client, struct hr_error *err)
{
    for (int i = 0; i < 60; i++) {
        enum hr_status status = i % 3 == 0   ? hr_client_open(client, err)
                                : i % 3 == 1 ? hr_ping(client, err)
                                             : hr_client_disconnect(client);
        if (status != HR_OK && status != HR_DISCONNECTED && status != HR_NOT_CONNECTED)
            return status;
    }
    return HR_OK;
}

static void threads_may_open_and_disconnect_one_client(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct call calls[4];
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        calls[i] = (struct call){.function = open_ping_and_disconnect, .client = scene->admin};
        start_call(&calls[i]);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        assert_call(&calls[i], HR_OK);
    assert_ok(hr_client_open(scene->admin, &err));
    assert_user(scene->admin, 0);
}

struct sends {
    struct hr_client *client;
    enum hr_status expected;
    atomic_uint calls, surprises;
};

static void on_sent(void *context, const struct hr_receipt *receipt, const struct hr_error *error)
{
    struct sends *sends = context;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sends->surprises += !sigismember(&blocked, SIGINT) || !sigismember(&blocked, SIGPIPE);
    sends->surprises += (error != NULL ? error->status : HR_OK) != sends->expected;
    sends->surprises += receipt != NULL && receipt->first_offset != sends->calls;
    sends->surprises += hr_client_disconnect(sends->client) != HR_WOULD_BLOCK;
    sends->surprises += hr_client_close(sends->client) != HR_WOULD_BLOCK;
    sends->surprises += hr_client_open(sends->client, NULL) != HR_WOULD_BLOCK;
    sends->calls++;
}

static enum hr_status send_async(struct sends *sends, uint64_t number)
{
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct numbers numbers;
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, numbers_fill(&numbers, number, 1), &err));
    enum hr_status status = hr_send_async(sends->client, ORDERS, NULL, batch, on_sent, sends, &err);
    hr_batch_free(batch);
    return status;
}

static void sends_are_pipelined_in_order_up_to_the_limit(void **state)
{
    struct scene *scene = *state;
    struct sends sends = {.client = scene_connect(scene, OPTIONS(client, .max_in_flight = 50))};
    proxy_hold(scene->proxy, PROXY_SEND);
    for (uint64_t i = 0; i <= 50; i++)
        assert_int_equal(send_async(&sends, i), i < 50 ? HR_OK : HR_WOULD_BLOCK);
    await(scene_requests(scene, PROXY_SEND) == 50);
    proxy_release(scene->proxy);
    await(sends.calls == 50);
    assert_int_equal(sends.surprises, 0);
    assert_stored(scene, ORDERS, 0, 0, 50);
}

static void a_login_fails_the_requests_in_flight(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct sends sends = {.client = scene->client, .expected = HR_DISCONNECTED};
    proxy_hold(scene->proxy, PROXY_SEND);
    assert_int_equal(send_async(&sends, 0), HR_OK);
    await(scene_requests(scene, PROXY_SEND) == 1);
    assert_ok(hr_login(scene->client, "iggy", "iggy", &err));
    assert_int_equal(sends.calls, 1);
    assert_int_equal(sends.surprises, 0);
}

static void a_close_fails_what_is_in_flight_and_leaves_handles_to_be_freed(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    struct hr_runtime *runtime = NULL;
    const struct hr_polled_message *message = NULL;
    assert_ok(hr_runtime_create(&runtime, &err));
    assert_ok(
        hr_client_connect(scene->url, OPTIONS(client, .runtime = runtime), &scene->client, &err));
    hr_runtime_release(runtime);
    struct sends sends = {.client = scene->client, .expected = HR_DISCONNECTED};
    struct hr_producer *producer = scene_producer(scene, BACKGROUND(.retries = HR_UNLIMITED));
    struct hr_consumer_ref group = {hr_by_name("billing"), true};
    struct hr_consumer *consumer = scene_consumer(scene, OPTIONS(consumer, .consumer = &group));
    assert_no_message(consumer);
    proxy_hold(scene->proxy, PROXY_SEND);
    send_each(producer, 0, 1);
    assert_int_equal(send_async(&sends, 1), HR_OK);
    await(scene_requests(scene, PROXY_SEND) == 2);

    assert_ok(hr_client_close(scene->client));
    assert_int_equal(sends.calls, 1);
    assert_int_equal(sends.surprises, 0);
    assert_status(hr_consumer_next(consumer, HR_UNLIMITED, &message, &err), HR_NOT_CONNECTED);
    assert_status(hr_producer_flush(producer, NULL, &err), HR_NOT_CONNECTED);
    send_each(producer, 2, 1);
    assert_int_equal(hr_producer_free(producer), HR_OK);
    finish_consumer(consumer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(a_client_connects_only_between_open_and_disconnect),
        SCENE_TEST(a_host_is_looked_up_by_name),
        SCENE_TEST(logins_are_kept_for_reconnecting_unless_they_fail),
        SCENE_TEST(a_logout_ends_memberships_and_forgets_the_credentials),
        SCENE_TEST(credentials_that_are_refused_later_fail_a_request_at_once),
        SCENE_TEST(only_a_request_that_changes_nothing_is_tried_once_more),
        SCENE_TEST(a_bad_or_missing_reply_ends_the_connection),
        SCENE_TEST(a_request_waits_for_a_connection_as_long_as_it_is_allowed),
        SCENE_TEST(opening_waits_for_a_server_only_if_asked_to),
        SCENE_TEST(heartbeats_keep_an_idle_connection),
        SCENE_TEST(a_disconnect_ends_every_call_that_waits),
        SCENE_TEST(threads_may_open_and_disconnect_one_client),
        SCENE_TEST(sends_are_pipelined_in_order_up_to_the_limit),
        SCENE_TEST(a_login_fails_the_requests_in_flight),
        SCENE_TEST(a_close_fails_what_is_in_flight_and_leaves_handles_to_be_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
