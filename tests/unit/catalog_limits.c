/* The limits that are too high to reach in a test, on tables that only say that they are full. */
#include "catalog/apply.h"
#include "catalog/edit.h"
#include "rig/check.h"

static void the_counts_of_a_million_are_enforced(void **unused)
{
    (void)unused;
    struct hr_error err;
    struct bytes name = bytes_of_text("name");
    for (uint32_t over = 0; over < 2; over++) {
        struct catalog_state state;
        state_init(&state);
        struct txn txn = {.state = &state};
        struct stream stream;

        state.streams.first_free = 1048575 + over;
        assert_status(edit_create_stream(&txn, name, &(struct key_wraps){0}, &stream, &err),
                      over ? HR_TOO_MANY_STREAMS : HR_OK);

        stream = (struct stream){.item.name = name, .topics.first_free = 1048575 + over};
        assert_status(edit_create_topic(&txn, &stream, name, 1, &(struct topic_options){0}, &err),
                      over ? HR_TOO_MANY_TOPICS : HR_OK);

        state.users.first_free = 1048575 + over;
        assert_status(edit_create_user(&txn, name, &(struct password_hash){0}, USER_ACTIVE,
                                       (struct bytes){0}, &err),
                      over ? HR_TOO_MANY_USERS : HR_OK);

        struct topic topic = {.item.name = name, .stream = &stream, .partition_count = 999999};
        assert_status(edit_create_partitions(&txn, &topic, 1 + over, &err),
                      over ? HR_TOO_MANY_PARTITIONS : HR_OK);

        txn_free(&txn);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_counts_of_a_million_are_enforced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
