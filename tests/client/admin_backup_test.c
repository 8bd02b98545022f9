/* The calls that `headrace backup` is made of. */
#include "rig/server_rig.h"

#define ORDERS hr_topic_by_name("shop", "orders")

static struct hr_client *client_with_orders(void **state)
{
    struct hr_error err;
    struct hr_client *client = ((struct server_rig *)*state)->client;
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_name("shop"), "orders", NULL, NULL, &err));
    return client;
}

static void send_text(struct hr_client *client, const char *text)
{
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct hr_message message = {
        .struct_size = sizeof message, .payload = text, .payload_size = strlen(text)};
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, &message, &err));
    assert_ok(hr_send(client, ORDERS, NULL, batch, NULL, &err));
    hr_batch_free(batch);
}

static void a_read_stops_at_the_cut(void **state)
{
    struct hr_error err;
    struct hr_client *client = client_with_orders(state);
    struct hr_backup *backup = NULL;
    send_text(client, "inside");
    assert_ok(hr_backup_begin(client, NULL, &backup, &err));
    send_text(client, "beyond");
    const struct hr_backup_log_info *log = hr_backup_describe(backup)->logs;
    assert_int_equal(hr_backup_describe(backup)->log_count, 1);
    assert_string_equal(log->topic, "orders");
    assert_int_equal(log->end_offset, 1);
    assert_null(log->next);

    uint64_t offset = 0;
    const void *data = NULL;
    size_t size = 0;
    assert_ok(hr_backup_read(backup, log->id, &offset, &data, &size, &err));
    assert_int_equal(offset, 1);
    assert_non_null(memmem(data, size, "inside", 6));
    assert_null(memmem(data, size, "beyond", 6));
    assert_ok(hr_backup_read(backup, log->id, &offset, &data, &size, &err));
    assert_int_equal(size, 0);
    assert_ok(hr_backup_end(backup, &err));
}

static void a_backup_does_not_outlive_its_connection(void **state)
{
    struct hr_error err;
    struct hr_client *client = client_with_orders(state);
    struct hr_backup *backup = NULL;
    send_text(client, "inside");
    assert_ok(hr_backup_begin(client, NULL, &backup, &err));
    assert_ok(hr_client_disconnect(client));
    assert_ok(hr_client_open(client, &err));
    uint64_t id = hr_backup_describe(backup)->logs->id;
    uint64_t offset = 0;
    const void *data = NULL;
    size_t size = 0;
    assert_int_equal(hr_backup_read(backup, id, &offset, &data, &size, &err), HR_DISCONNECTED);
    assert_int_equal(offset, 0);
    assert_ok(hr_backup_end(backup, &err));
}

static void bad_arguments_are_refused(void **state)
{
    struct hr_error err;
    struct hr_client *client = client_with_orders(state);
    struct hr_backup *backup = NULL;
    assert_int_equal(hr_backup_begin(NULL, NULL, &backup, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_backup_begin(client, NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_backup_begin(client, "", &backup, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_backup_begin(client, "none", &backup, &err), HR_BARRIER_NOT_FOUND);
    assert_ok(hr_backup_end(NULL, &err));

    assert_ok(hr_backup_begin(client, NULL, &backup, &err));
    uint64_t offset = 0;
    const void *data = NULL;
    size_t size = 0;
    for (uint64_t id = 0; id < 2; id++) /* the description, and the server's own log of offsets */
        assert_int_equal(hr_backup_read(backup, id, &offset, &data, &size, &err),
                         HR_PARTITION_NOT_FOUND);
    assert_int_equal(hr_backup_read(backup, 16, NULL, &data, &size, &err), HR_INVALID_ARGUMENT);
    assert_ok(hr_backup_end(backup, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(a_read_stops_at_the_cut),
        SERVER_TEST(a_backup_does_not_outlive_its_connection),
        SERVER_TEST(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
