/* The commands about the server itself, and what all administrative calls have in common. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/bytes.h"
#include "rig/server_rig.h"

#define ORDERS hr_topic_by_name("shop", "orders")

static void create_orders(struct hr_client *client)
{
    struct hr_error err;
    struct hr_topic_options options = {.struct_size = sizeof options, .partition_count = 5};
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_id(0), "first", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_id(0), "orders", &options, NULL, &err));
}

static void the_stats_describe_this_server(void **state)
{
    struct server_rig *rig = *state;
    struct hr_error err;
    struct utsname machine;
    assert_int_equal(uname(&machine), 0);
    create_orders(rig->client);

    const struct hr_stats_info *stats = NULL;
    assert_ok(hr_server_stats(rig->client, &stats, &err));
    assert_int_equal(stats->process_id, rig->pid);
    assert_int_equal(stats->stream_count, 1);
    assert_int_equal(stats->topic_count, 2);
    assert_int_equal(stats->partition_count, 6);
    assert_int_equal(stats->client_count, 1);
    assert_int_equal(stats->group_count, 0);
    assert_true(stats->run_time_us < stats->started_us);
    assert_in_range(stats->memory, 1, stats->machine_memory);
    assert_in_range(stats->disk_free, 1, stats->disk_size);
    assert_string_equal(stats->host, machine.nodename);
    assert_string_equal(stats->kernel_version, machine.release);
    assert_non_null(strstr(stats->server_version, HR_VERSION));
    assert_int_equal(stats->server_semver, 9000);
    assert_null(stats->caches);
    hr_info_free(stats);
}

static void connections_are_listed_with_their_users_and_groups(void **state)
{
    struct server_rig *rig = *state;
    struct hr_client *member = server_rig_connect(rig, NULL);
    struct hr_error err;
    uint32_t group_id = 0;
    create_orders(rig->client);
    assert_ok(hr_group_create(member, ORDERS, "billing", &group_id, &err));
    assert_ok(hr_group_join(member, ORDERS, hr_by_id(group_id), &err));

    const struct hr_connection_info *own = NULL;
    const struct hr_connection_info *seen = NULL;
    assert_ok(hr_connection_get_own(member, &own, &err));
    assert_ok(hr_connection_get(rig->client, own->id, &seen, &err));
    assert_true(seen->is_logged_in);
    assert_int_equal(seen->user_id, 0);
    assert_string_equal(seen->transport, "tcp");
    assert_string_prefix(seen->address, "127.0.0.1:");
    assert_string_equal(seen->address, own->address);
    assert_int_equal(seen->group_count, 1);
    assert_int_equal(seen->groups->stream_id, 0);
    assert_int_equal(seen->groups->topic_id, 1);
    assert_int_equal(seen->groups->group_id, group_id);
    hr_info_free(own);
    hr_info_free(seen);

    assert_ok(hr_connection_list(rig->client, &seen, &err));
    assert_int_equal(seen->group_count + seen->next->group_count, 1);
    assert_null(seen->next->next);
    hr_info_free(seen);
    assert_status(hr_connection_get(rig->client, 12345, &seen, &err), HR_NOT_FOUND);
}

static void the_listed_defaults_are_valid_options(void **state)
{
    struct hr_client *client = ((struct server_rig *)*state)->client;
    struct hr_error err;
    const struct hr_option_info *options = NULL;
    assert_ok(hr_option_list(client, HR_OPTIONS_OF_TOPIC, &options, &err));
    struct hr_pair extra[64];
    struct hr_topic_options all = {.struct_size = sizeof all, .extra = extra};
    for (const struct hr_option_info *option = options; option != NULL; option = option->next) {
        assert_string_not_equal(option->description, "");
        if (option->default_value.size > 0) /* a Kafka name has no fixed default */
            extra[all.extra_count++] =
                (struct hr_pair){hr_text(option->key), option->default_value};
    }
    assert_true(all.extra_count >= 9);
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_id(0), "orders", &all, NULL, &err));

    /* A stream has none. */
    struct hr_stream_options one = {.struct_size = sizeof one, .extra = extra, .extra_count = 1};
    assert_status(hr_stream_create(client, "other", &one, NULL, &err), HR_UNKNOWN_OPTION);
    hr_info_free(options);
    assert_ok(hr_option_list(client, HR_OPTIONS_OF_STREAM, &options, &err));
    assert_null(options);
}

static void a_raw_command_goes_out_under_its_operation(void **state)
{
    struct hr_client *client = ((struct server_rig *)*state)->client;
    struct hr_error err;
    const struct hr_reply_info *reply = NULL;
    assert_ok(hr_command(client, 1, NULL, 0, &reply, &err));
    assert_int_equal(reply->size, 0);
    hr_info_free(reply);

    assert_ok(hr_command(client, 202, "\1a", 2, NULL, &err));
    assert_ok(hr_command(client, 202, "\1b", 2, &reply, &err));
    assert_int_equal(load_u32(reply->body), 1); /* the stream's id, and no result section */
    hr_info_free(reply);
    assert_status(hr_command(client, 202, "\1b", 2, &reply, &err), HR_STREAM_EXISTS);

    /* Each is known to the server, which so objects only to the body. */
    const uint32_t changes[] = {33,  34,  35,  36,  37,  42,  43,  101, 121, 122, 203, 204,
                                205, 302, 303, 304, 305, 402, 403, 503, 602, 603, 604, 605};
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++)
        assert_status(hr_command(client, changes[i], NULL, 0, &reply, &err), HR_MALFORMED);

    const uint32_t refused[] = {38, 39, 40, 44, 45, 60000};
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++) {
        assert_status(hr_command(client, refused[i], NULL, 0, &reply, &err), HR_UNKNOWN_COMMAND);
        assert_int_equal(err.code, 3);
    }
    assert_ok(hr_stream_delete(client, hr_by_name("b"), &err));
}

#define assert_invalid(call) assert_status(call, HR_INVALID_ARGUMENT)

/* The server is frozen in this test and the next, so a request that went out would time out. */
static void bad_names_and_pointers_are_refused_unsent(void **state)
{
    struct server_rig *rig = *state;
    struct hr_client *client = rig->client;
    struct hr_error err;
    server_rig_freeze(rig);
    char too_long[257] = {0};
    memset(too_long, 'n', sizeof too_long - 1);
    const char *const names[] = {"", "\xc3", too_long, NULL};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        struct hr_ref ref = hr_by_name(names[i]);
        assert_invalid(hr_stream_create(client, names[i], NULL, NULL, &err));
        assert_invalid(hr_topic_purge(client, hr_topic_by_name("shop", names[i]), &err));
        assert_invalid(hr_group_join(client, ORDERS, ref, &err));
        assert_invalid(hr_offset_delete(client, ORDERS, (struct hr_consumer_ref){ref, 0}, 0, &err));
        assert_invalid(hr_user_delete(client, ref, &err));
        assert_invalid(hr_token_delete(client, names[i], &err));
    }
    assert_invalid(hr_stream_update(client, hr_by_id(0), "", NULL, &err));
    assert_string_equal(err.message,
                        "update stream 0: a stream's name must be 1 to 255 bytes of UTF-8");

    assert_invalid(hr_stream_update(NULL, hr_by_id(0), NULL, NULL, &err));
    assert_invalid(hr_stream_list(client, NULL, &err));
    assert_invalid(hr_offset_get(client, ORDERS, (struct hr_consumer_ref){0}, 0, NULL, &err));
    assert_invalid(hr_token_create(client, "ci", 0, NULL, &err));
    assert_invalid(hr_user_create(client, "ann", NULL, NULL, NULL, &err));
    assert_invalid(hr_command(client, 1, NULL, 1, NULL, &err));
    assert_int_equal(hr_server_stats(NULL, NULL, NULL), HR_INVALID_ARGUMENT);

    void *huge = calloc(1, 64 * MIB);
    assert_status(hr_command(client, 1, huge, 64 * MIB, NULL, &err), HR_TOO_LARGE);
    free(huge);
}

static void bad_options_and_rights_are_refused_unsent(void **state)
{
    struct server_rig *rig = *state;
    struct hr_client *client = rig->client;
    struct hr_error err;
    server_rig_freeze(rig);
    const struct hr_pair twice[] = {{hr_text("k"), hr_text("1")}, {hr_text("k"), hr_text("2")}};
    const struct hr_pair raw_key = {hr_raw("k", 1), hr_text("1")};
    const struct hr_pair no_value = {hr_text("k"), hr_text("")};
    const size_t size = sizeof(struct hr_topic_options);
    const struct hr_topic_options topics[] = {
        {.partition_count = 1},
        {.struct_size = size, .partition_count = UINT32_MAX + UINT64_C(2)},
        {.struct_size = size, .extra_count = 1},
        {.struct_size = size, .extra = twice, .extra_count = 2},
        {.struct_size = size, .extra = &raw_key, .extra_count = 1},
        {.struct_size = size, .extra = &no_value, .extra_count = 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(topics); i++) {
        assert_invalid(hr_topic_create(client, hr_by_id(0), "orders", &topics[i], NULL, &err));
        assert_invalid(hr_topic_update(client, ORDERS, NULL, &topics[i], &err));
    }

    const struct hr_permissions rights[] = {
        {1 << 10, NULL, 0},
        {0, NULL, 1},
        {0, &(struct hr_grant){UINT32_MAX, 0, HR_RIGHT_SEND}, 1},
        {0, &(struct hr_grant){0, HR_WHOLE_STREAM, HR_RIGHT_READ_USERS}, 1},
        {0, &(struct hr_grant){0, 0, HR_RIGHT_READ_STREAMS}, 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(rights); i++)
        assert_invalid(hr_user_set_permissions(client, hr_by_id(1), &rights[i], &err));
    struct hr_user_options user = {.struct_size = sizeof user,
                                   .permissions = &(struct hr_permissions){0}};
    assert_invalid(hr_user_update(client, hr_by_id(1), NULL, &user, &err));
}

enum { THREADS = 4, ROUNDS = 25 };

struct worker {
    pthread_t thread;
    struct hr_client *client;
    char name[24];
    int right_answers;
};

static void *create_read_and_delete(void *argument)
{
    struct worker *worker = argument;
    struct hr_ref ref = hr_by_name(worker->name);
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t id = 0;
        const struct hr_stream_info *stream = NULL;
        worker->right_answers +=
            hr_stream_create(worker->client, worker->name, NULL, &id, NULL) == HR_OK &&
            hr_stream_get(worker->client, ref, &stream, NULL) == HR_OK && stream->id == id &&
            strcmp(stream->name, worker->name) == 0 &&
            hr_stream_delete(worker->client, ref, NULL) == HR_OK;
        hr_info_free(stream);
    }
    return NULL;
}

static void threads_that_share_a_client_each_get_their_own_answers(void **state)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.client = ((struct server_rig *)*state)->client};
        (void)snprintf(workers[i].name, sizeof workers[i].name, "stream-%d", i);
        assert_int_equal(
            pthread_create(&workers[i].thread, NULL, create_read_and_delete, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(workers[i].right_answers, ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(the_stats_describe_this_server),
        SERVER_TEST(connections_are_listed_with_their_users_and_groups),
        SERVER_TEST(the_listed_defaults_are_valid_options),
        SERVER_TEST(a_raw_command_goes_out_under_its_operation),
        SERVER_TEST(bad_names_and_pointers_are_refused_unsent),
        SERVER_TEST(bad_options_and_rights_are_refused_unsent),
        SERVER_TEST(threads_that_share_a_client_each_get_their_own_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
