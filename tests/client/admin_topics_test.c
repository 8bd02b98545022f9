/* Streams, topics, partitions, groups and offsets. */
#include "base/bytes.h"
#include "base/clock.h"
#include "rig/server_rig.h"

#define ORDERS hr_topic_by_name("shop", "orders")
#define SMALL_SEGMENT MIB

static struct hr_client *client_of(void **state)
{
    return ((struct server_rig *)*state)->client;
}

static void create_orders(struct hr_client *client, uint64_t partitions)
{
    struct hr_error err;
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partition_count = partitions,
                                       .segment_size = SMALL_SEGMENT};
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_name("shop"), "orders", &options, NULL, &err));
}

/* One request for each message. */
static void send_orders(struct hr_client *client, uint32_t partition, int count, size_t size)
{
    static const char zeros[SMALL_SEGMENT];
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct hr_message message = {
        .struct_size = sizeof message, .payload = zeros, .payload_size = size};
    struct hr_send_options to = {
        .struct_size = sizeof to, .partitioning = HR_PARTITIONING_BY_ID, .partition = partition};
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, &message, &err));
    for (int i = 0; i < count; i++)
        assert_ok(hr_send(client, ORDERS, &to, batch, NULL, &err));
    hr_batch_free(batch);
}

/* Without the pointers in it. */
static struct hr_topic_info orders_now(struct hr_client *client)
{
    struct hr_error err;
    const struct hr_topic_info *topic = NULL;
    assert_ok(hr_topic_get(client, ORDERS, &topic, &err));
    struct hr_topic_info copy = *topic;
    hr_info_free(topic);
    return copy;
}

static struct bytes value_in(struct hr_pairs pairs, const char *key)
{
    for (struct hr_pair pair; hr_pairs_next(&pairs, &pair);)
        if (bytes_equal((struct bytes){pair.key.data, pair.key.size}, bytes_of_text(key)))
            return (struct bytes){pair.value.data, pair.value.size};
    return (struct bytes){0};
}

static void streams_are_created_listed_renamed_and_deleted(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    const struct hr_stream_info *streams = &(struct hr_stream_info){0};
    assert_ok(hr_stream_list(client, &streams, &err));
    assert_null(streams);

    uint32_t id = 9;
    uint64_t before_us = clock_wall_us();
    assert_ok(hr_stream_create(client, "first", NULL, &id, &err));
    assert_int_equal(id, 0);
    assert_ok(hr_stream_create(client, "zwölf", NULL, &id, &err));
    assert_int_equal(id, 1);
    assert_status(hr_stream_create(client, "first", NULL, &id, &err), HR_STREAM_EXISTS);
    assert_string_prefix(err.message, "create stream 'first': ");
    assert_int_equal(id, 1);

    assert_ok(hr_stream_update(client, hr_by_name("first"), "erst", NULL, &err));
    assert_ok(hr_stream_update(client, hr_by_name("erst"), NULL, NULL, &err));
    assert_ok(hr_stream_update(client, hr_by_id(1), NULL, NULL, &err));
    assert_status(hr_stream_update(client, hr_by_id(7), NULL, NULL, &err), HR_STREAM_NOT_FOUND);
    assert_ok(hr_stream_list(client, &streams, &err));
    assert_string_equal(streams->name, "erst");
    assert_in_range(streams->created_us, before_us, clock_wall_us());
    assert_string_equal(streams->next->name, "zwölf");
    assert_int_equal(streams->next->id, 1);
    assert_null(streams->next->next);
    hr_info_free(streams);

    assert_ok(hr_stream_delete(client, hr_by_id(0), &err));
    assert_status(hr_stream_delete(client, hr_by_id(0), &err), HR_STREAM_NOT_FOUND);
}

static void a_stream_sums_up_its_topics_until_it_is_purged(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    create_orders(client, 2);
    assert_ok(hr_topic_create(client, hr_by_id(0), "returns", NULL, NULL, &err));
    send_orders(client, 1, 3, 100);

    const struct hr_stream_info *stream = NULL;
    assert_ok(hr_stream_get(client, hr_by_name("shop"), &stream, &err));
    assert_int_equal(stream->topic_count, 2);
    assert_int_equal(stream->message_count, 3);
    assert_true(stream->size > 300);
    assert_string_equal(stream->topics->name, "orders");
    assert_int_equal(stream->topics->size, stream->size);
    assert_null(stream->topics->partitions);
    assert_string_equal(stream->topics->next->name, "returns");
    assert_int_equal(stream->topics->next->partition_count, 1);
    assert_null(stream->topics->next->next);
    hr_info_free(stream);

    assert_ok(hr_stream_purge(client, hr_by_name("shop"), &err));
    assert_int_equal(orders_now(client).message_count, 0);
}

static void a_topic_has_the_options_that_it_was_given(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    struct hr_pair extra[] = {{hr_text("compression_algorithm"), hr_text("gzip")},
                              {hr_text("message_expiry"), hr_text("7 days")}};
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partition_count = 3,
                                       .durability = HR_DURABILITY_PERSISTED,
                                       .offset_durability = HR_DURABILITY_REPLICATED,
                                       .message_expiry_us = 60 * SECOND_US,
                                       .max_size = 8 * MIB,
                                       .segment_size = 2 * MIB,
                                       .extra = extra,
                                       .extra_count = ARRAY_LENGTH(extra)};
    assert_ok(hr_stream_create(client, "shop", NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_name("shop"), "orders", &options, NULL, &err));
    send_orders(client, 1, 4, 10);

    const struct hr_topic_info *topic = NULL;
    assert_ok(hr_topic_get(client, ORDERS, &topic, &err));
    assert_int_equal(topic->durability, HR_DURABILITY_PERSISTED);
    assert_int_equal(topic->message_expiry_us, 60 * SECOND_US); /* the field won over its key */
    assert_int_equal(topic->max_size, 8 * MIB);
    assert_string_equal(topic->compression, "gzip");
    assert_int_equal(load_u64(value_in(topic->options, "segment_size").data), 2 * MIB);
    assert_true(bytes_equal(value_in(topic->options, "consumer_offset_durability"),
                            bytes_of_text("replicated")));
    assert_null(value_in(topic->options, "preallocate_segments").data);
    assert_int_equal(value_in(topic->derived_options, "preallocate_segments").size, 1);

    const struct hr_partition_info *second = topic->partitions->next;
    assert_int_equal(second->id, 1);
    assert_int_equal(second->segment_count, 1);
    assert_int_equal(second->newest_offset, 3);
    assert_int_equal(second->message_count, 4);
    assert_int_equal(second->size, topic->size);
    assert_null(second->next->next);
    hr_info_free(topic);
}

static void an_update_changes_only_what_it_names(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    create_orders(client, HR_ZERO);
    assert_int_equal(orders_now(client).partition_count, 0);
    assert_int_equal(orders_now(client).durability, HR_DURABILITY_REPLICATED);

    struct hr_topic_ref by_id = {hr_by_id(0), hr_by_id(0)};
    struct hr_topic_options options = {.struct_size = sizeof options, .max_size = 4 * MIB};
    assert_ok(hr_topic_update(client, by_id, NULL, &options, &err));
    options = (struct hr_topic_options){.struct_size = sizeof options, .message_expiry_us = 5};
    assert_ok(hr_topic_update(client, ORDERS, NULL, &options, &err));
    assert_int_equal(orders_now(client).max_size, 4 * MIB);
    assert_int_equal(orders_now(client).message_expiry_us, 5);
    options.message_expiry_us = HR_UNLIMITED;
    assert_ok(hr_topic_update(client, ORDERS, "sales", &options, &err));

    const struct hr_topic_info *topics = NULL;
    assert_ok(hr_topic_list(client, hr_by_name("shop"), &topics, &err));
    assert_string_equal(topics->name, "sales");
    assert_int_equal(topics->message_expiry_us, HR_UNLIMITED);
    assert_int_equal(topics->max_size, 4 * MIB);
    assert_null(topics->next);
    hr_info_free(topics);

    options.durability = HR_DURABILITY_PERSISTED;
    assert_status(hr_topic_update(client, by_id, NULL, &options, &err), HR_UNKNOWN_OPTION);
    assert_ok(hr_topic_delete(client, by_id, &err));
    assert_status(hr_topic_update(client, by_id, NULL, NULL, &err), HR_TOPIC_NOT_FOUND);
}

static void partitions_and_segments_come_and_go(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    create_orders(client, 1);
    assert_ok(hr_partitions_add(client, ORDERS, 4, &err));
    assert_ok(hr_partitions_delete(client, ORDERS, 2, &err));
    assert_int_equal(orders_now(client).partition_count, 3);

    send_orders(client, 2, 4, SMALL_SEGMENT);
    assert_ok(hr_partition_sync(client, ORDERS, 2, &err));
    assert_ok(hr_partition_delete_segments(client, ORDERS, 2, 1, &err));
    assert_int_equal(orders_now(client).message_count, 3);
    assert_status(hr_partition_sync(client, ORDERS, 3, &err), HR_PARTITION_NOT_FOUND);
    assert_string_prefix(err.message, "sync 'shop'/'orders', partition 3: ");

    assert_ok(hr_topic_purge(client, ORDERS, &err));
    assert_int_equal(orders_now(client).message_count, 0);
}

static void growing_to_no_more_partitions_succeeds_and_leaves_the_error_alone(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err = {0};
    create_orders(client, 1);
    assert_ok(hr_partitions_grow_to(client, ORDERS, 3, &err));
    assert_ok(hr_partitions_grow_to(client, ORDERS, 2, &err));
    assert_int_equal(orders_now(client).partition_count, 3);
    assert_int_equal(err.status, HR_OK);

    assert_status(hr_partitions_grow_to(client, hr_topic_by_name("shop", "none"), 2, &err),
                  HR_TOPIC_NOT_FOUND);
    assert_string_prefix(err.message, "add partitions to 'shop'/'none': ");
}

static void members_share_a_groups_partitions(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_client *other = server_rig_connect(*state, NULL);
    struct hr_error err;
    struct hr_ref billing = hr_by_name("billing");
    uint32_t id = 0;
    create_orders(client, 3);
    assert_ok(hr_group_create(client, ORDERS, "audit", NULL, &err));
    assert_ok(hr_group_create(client, ORDERS, "billing", &id, &err));
    assert_status(hr_group_create(client, ORDERS, "billing", NULL, &err), HR_GROUP_EXISTS);
    assert_ok(hr_group_join(client, ORDERS, billing, &err));
    assert_ok(hr_group_join(other, ORDERS, hr_by_id(id), &err));

    const struct hr_group_info *group = NULL;
    assert_ok(hr_group_get(client, ORDERS, billing, &group, &err));
    assert_int_equal(group->id, id);
    assert_int_equal(group->member_count, 2);
    assert_int_equal(group->partition_count, 3);
    unsigned owned = 0;
    for (const struct hr_member_info *member = group->members; member; member = member->next) {
        assert_in_range(member->partition_count, 1, 2);
        for (uint32_t i = 0; i < member->partition_count; i++)
            owned += 1U << member->partitions[i];
    }
    assert_int_equal(owned, 7);
    hr_info_free(group);

    assert_ok(hr_group_leave(other, ORDERS, billing, &err));
    assert_status(hr_group_leave(other, ORDERS, billing, &err), HR_NOT_A_MEMBER);
    assert_ok(hr_group_delete(client, ORDERS, hr_by_name("audit"), &err));
    assert_ok(hr_group_list(client, ORDERS, &group, &err));
    assert_string_equal(group->name, "billing");
    assert_int_equal(group->member_count, 1);
    assert_null(group->members);
    assert_null(group->next);
    hr_info_free(group);
}

static void offsets_are_stored_for_each_consumer_and_partition(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    struct hr_consumer_ref single = {hr_by_name("billing"), false};
    struct hr_consumer_ref group = {hr_by_name("billing"), true};
    uint64_t offset = 99;
    create_orders(client, 2);
    send_orders(client, 1, 5, 1);
    assert_ok(hr_group_create(client, ORDERS, "billing", NULL, &err));
    assert_ok(hr_group_join(client, ORDERS, group.ref, &err));

    assert_ok(hr_offset_store(client, ORDERS, single, 1, 0, &err));
    assert_ok(hr_offset_store(client, ORDERS, group, 1, 3, &err));
    assert_status(hr_offset_store(client, ORDERS, single, 1, 5, &err), HR_INVALID_OFFSET);
    assert_status(hr_offset_store(client, ORDERS, single, 2, 0, &err), HR_NOT_FOUND);
    assert_status(hr_offset_get(client, ORDERS, single, 0, &offset, &err), HR_OFFSET_NOT_FOUND);
    assert_int_equal(offset, 99);
    assert_ok(hr_offset_get(client, ORDERS, single, 1, &offset, &err));
    assert_int_equal(offset, 0);

    assert_ok(hr_offset_delete(client, ORDERS, single, 1, &err));
    assert_status(hr_offset_delete(client, ORDERS, single, 1, &err), HR_OFFSET_NOT_FOUND);
    assert_ok(hr_offset_get(client, ORDERS, group, 1, &offset, &err));
    assert_int_equal(offset, 3);
}

static void what_is_missing_is_an_error_that_names_it(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    const struct hr_stream_info *stream = NULL;
    const struct hr_topic_info *topic = NULL;
    const struct hr_group_info *group = NULL;
    assert_status(hr_stream_get(client, hr_by_id(4), &stream, &err), HR_STREAM_NOT_FOUND);
    assert_string_equal(err.message, "get stream 4: stream not found");
    assert_int_equal(err.code, 1009);
    assert_status(hr_topic_get(client, ORDERS, &topic, &err), HR_TOPIC_NOT_FOUND);
    assert_string_equal(err.message, "get topic 'shop'/'orders': topic not found");
    assert_int_equal(err.code, 2010);
    assert_int_equal(hr_topic_get(client, ORDERS, &topic, NULL), HR_TOPIC_NOT_FOUND);
    assert_ok(hr_topic_list(client, hr_by_name("shop"), &topic, &err));
    assert_null(topic);
    assert_status(hr_group_list(client, ORDERS, &group, &err), HR_STREAM_NOT_FOUND);

    create_orders(client, 1);
    assert_status(hr_group_get(client, ORDERS, hr_by_name("a\033b"), &group, &err),
                  HR_GROUP_NOT_FOUND);
    assert_string_equal(err.message, "get group 'shop'/'orders'/'a\\x1bb': group not found");
    assert_int_equal(err.code, 5000);
}

static void the_longest_names_leave_room_for_the_cause(void **state)
{
    struct hr_client *client = client_of(state);
    struct hr_error err;
    char name[256] = {0};
    memset(name, 'n', sizeof name - 1);
    assert_ok(hr_stream_create(client, name, NULL, NULL, &err));
    assert_ok(hr_topic_create(client, hr_by_name(name), name, NULL, NULL, &err));
    uint64_t offset = 0;
    struct hr_consumer_ref consumer = {hr_by_name(name), false};
    assert_status(
        hr_offset_get(client, hr_topic_by_name(name, name), consumer, UINT32_MAX, &offset, &err),
        HR_OFFSET_NOT_FOUND);
    assert_non_null(strstr(err.message, "n...', partition 4294967295: offset not found"));
}

static void the_catalog_is_there_after_a_kill(void **state)
{
    struct server_rig *rig = *state;
    create_orders(rig->client, 5);
    server_rig_freeze(rig);
    server_rig_kill(rig);
    server_rig_start(rig);
    assert_int_equal(orders_now(server_rig_connect(rig, NULL)).partition_count, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(streams_are_created_listed_renamed_and_deleted),
        SERVER_TEST(a_stream_sums_up_its_topics_until_it_is_purged),
        SERVER_TEST(a_topic_has_the_options_that_it_was_given),
        SERVER_TEST(an_update_changes_only_what_it_names),
        SERVER_TEST(partitions_and_segments_come_and_go),
        SERVER_TEST(growing_to_no_more_partitions_succeeds_and_leaves_the_error_alone),
        SERVER_TEST(members_share_a_groups_partitions),
        SERVER_TEST(offsets_are_stored_for_each_consumer_and_partition),
        SERVER_TEST(what_is_missing_is_an_error_that_names_it),
        SERVER_TEST(the_longest_names_leave_room_for_the_cause),
        SERVER_TEST(the_catalog_is_there_after_a_kill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
