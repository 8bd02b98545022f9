/* What a backup and the spare keep of the catalog. */
#include "catalog/apply.h"
#include "catalog/dump.h"
#include "catalog/edit.h"
#include "rig/check.h"

/* Empties `rows`. */
static void apply(struct catalog_state *state, struct buffer *rows)
{
    struct reader r = reader_of(buffer_bytes(rows));
    for (struct row row; txn_next_row(&r, &row);)
        assert_true(state_apply(state, &row, NULL));
    buffer_free(rows);
}

static void a_group_keeps_the_operation_that_created_it(void **unused)
{
    (void)unused;
    struct hr_error err;
    struct bytes name = bytes_of_text("name");
    struct catalog_state state;
    state_init(&state);
    struct txn txn = {.state = &state, .head.op = 7};
    struct stream stream;
    assert_ok(edit_create_stream(&txn, name, &(struct key_wraps){0}, &stream, &err));
    assert_ok(edit_create_topic(&txn, &stream, name, 1, &(struct topic_options){0}, &err));
    apply(&state, &txn.rows);
    txn.head.op = 8;
    assert_ok(edit_create_group(&txn, state_next_topic_anywhere(&state, NULL), name, &err));
    apply(&state, &txn.rows);
    txn_free(&txn);

    struct buffer rows = {0};
    catalog_dump(&state, NULL, &rows);
    state_free(&state);
    state_init(&state);
    apply(&state, &rows);
    const struct topic *topic = state_next_topic_anywhere(&state, NULL);
    assert_int_equal(state_next_group(topic, NULL)->created_op, 8);
    state_free(&state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_keeps_the_operation_that_created_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
