/* Kafka's groups, as far as they can be had without a Kafka client. */
#include "rig/server_rig.h"

#define ORDERS hr_topic_by_name("shop", "orders")

static struct hr_client *client_with_orders(void **state)
{
    struct hr_error err;
    struct hr_client *client = ((struct server_rig *)*state)->client;
    struct hr_topic_options options = {.struct_size = sizeof options, .partition_count = 2};
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_name("shop"), "orders", &options, NULL, &err));
    return client;
}

static void a_commit_creates_a_group_that_can_be_listed_and_deleted(void **state)
{
    struct hr_error err;
    struct hr_client *client = client_with_orders(state);
    const struct hr_kafka_offset offsets[] = {{2, 0}, {1, 7}};
    assert_int_equal(hr_kafka_group_commit(client, "billing", ORDERS, offsets, 2, &err),
                     HR_PARTITION_NOT_FOUND);
    assert_non_null(strstr(err.message, "'billing' in 'shop'/'orders': partition 2"));

    const struct hr_kafka_group_info *group = NULL;
    assert_ok(hr_kafka_group_get(client, "billing", NULL, &group, &err));
    assert_string_equal(group->state, "Empty");
    assert_null(group->members);
    assert_string_equal(group->topics->kafka_name, "shop.orders");
    assert_int_equal(group->topics->partitions->committed_offset, HR_KAFKA_NO_OFFSET);
    assert_int_equal(group->topics->partitions->next->committed_offset, 7);
    assert_int_equal(group->topics->partitions->next->member, HR_KAFKA_NO_MEMBER);
    hr_info_free(group);

    struct hr_topic_ref orders = ORDERS;
    assert_ok(hr_kafka_group_list(client, &orders, &group, &err));
    assert_string_equal(group->name, "billing");
    assert_int_equal(group->offset_count, 1);
    assert_null(group->next);
    hr_info_free(group);

    assert_ok(hr_kafka_group_delete(client, "billing", &err));
    assert_int_equal(hr_kafka_group_delete(client, "billing", &err), HR_GROUP_NOT_FOUND);
    assert_ok(hr_kafka_group_list(client, NULL, &group, &err));
    assert_null(group);
}

static void bad_arguments_are_refused(void **state)
{
    struct hr_error err;
    struct hr_client *client = client_with_orders(state);
    const struct hr_kafka_group_info *group = NULL;
    const struct hr_kafka_offset huge = {0, UINT64_C(1) << 63};
    struct hr_topic_ref gone = hr_topic_by_name("shop", "gone");
    assert_int_equal(hr_kafka_group_list(client, &gone, &group, &err), HR_TOPIC_NOT_FOUND);
    assert_int_equal(hr_kafka_group_list(NULL, NULL, &group, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_kafka_group_get(client, NULL, NULL, &group, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_kafka_group_get(client, "g", NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_int_equal(hr_kafka_group_commit(client, "g", ORDERS, NULL, 1, &err),
                     HR_INVALID_ARGUMENT);
    assert_int_equal(hr_kafka_group_commit(client, "g", ORDERS, &huge, 1, &err),
                     HR_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(a_commit_creates_a_group_that_can_be_listed_and_deleted),
        SERVER_TEST(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
