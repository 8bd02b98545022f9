/* The bound on a listing's work, which takes more topics than a test should create on a disk. */
#include "rig/check.h"

#include <stdio.h>

#include "catalog/apply.h"
#include "catalog/edit.h"
#include "catalog/pages.h"

enum { TOPICS = PAGE_STEPS_MAX + 10 };

static void apply(struct catalog_state *state, struct txn *txn)
{
    struct reader r = reader_of(buffer_bytes(&txn->rows));
    for (struct row row; txn_next_row(&r, &row);)
        assert_true(state_apply(state, &row, NULL));
    txn->rows.size = txn->notes.size = 0;
}

/* One stream, of whose topics the three around the bound have a group. */
static void fill(struct catalog_state *state, uint32_t topics)
{
    struct hr_error err;
    struct txn txn = {.state = state};
    state_init(state);
    assert_ok(edit_create_stream(&txn, bytes_of_text("s"), &(struct key_wraps){0},
                                 &(struct stream){0}, &err));
    apply(state, &txn);
    struct stream *stream = state_next_stream(state, NULL);
    for (uint32_t id = 0; id < topics; id++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%u", id);
        assert_ok(edit_create_topic(&txn, stream, bytes_of_text(name), 0,
                                    &(struct topic_options){0}, &err));
        apply(state, &txn);
        if (id < PAGE_STEPS_MAX - 1 || id > PAGE_STEPS_MAX + 1)
            continue;
        struct topic *topic = state_topic(stream, (struct reference){.id = id});
        assert_ok(edit_create_group(&txn, topic, bytes_of_text("g"), &err));
        apply(state, &txn);
    }
    txn_free(&txn);
}

/* Goes on from the query's token, and leaves the next there. Returns the number of items. */
static uint32_t read_on(const struct catalog_state *state, struct change_query *query)
{
    struct hr_error err;
    struct buffer storage = {0};
    struct change_page page;
    assert_ok(change_query_check(query, &err));
    pages_read(state, query, &storage, &page);
    assert_int_equal(page.status, HR_CHANGES_OK);
    assert_int_equal(page.has_more, page.has_token);
    query->has_token = page.has_token;
    query->token = page.token;
    buffer_free(&storage);
    return page.count;
}

static struct change_query after_the_partitions(void)
{
    struct change_query query = {.start = HR_CHANGES_CURRENT,
                                 .limit = CHANGES_LIMIT_MAX,
                                 .has_token = true,
                                 .token.groups_mask = CHANGES_ALL_GROUPS};
    page_token_set_key(&query.token, HR_CHANGES_PARTITIONS, &(struct item_key){.ids = {1}});
    return query;
}

static void assert_token(const struct change_query *query, uint8_t group, struct item_key key)
{
    assert_true(query->has_token);
    assert_int_equal(query->token.last_group, group);
    struct item_key held = page_token_key(&query->token);
    assert_int_equal(item_key_compare(&held, &key), 0);
}

static void a_long_walk_is_cut_after_a_topic_and_loses_nothing(void **unused)
{
    (void)unused;
    struct catalog_state state;
    fill(&state, TOPICS);
    struct change_query query = after_the_partitions();
    assert_int_equal(read_on(&state, &query), 1);
    assert_token(&query, HR_CHANGES_CONSUMER_GROUPS,
                 (struct item_key){.ids = {0, PAGE_STEPS_MAX - 1, UINT32_MAX}});
    assert_int_equal(read_on(&state, &query), 2);
    assert_int_equal(query.token.last_group, HR_CHANGES_CONSUMER_GROUP_MEMBERS);
    assert_int_equal(read_on(&state, &query), 0);
    assert_false(query.has_token);
    state_free(&state);
}

static void a_walk_that_is_cut_after_a_stream_gives_a_token_and_no_items(void **unused)
{
    (void)unused;
    struct catalog_state state;
    fill(&state, PAGE_STEPS_MAX / 2 - 1);
    struct change_query query = after_the_partitions();
    assert_int_equal(read_on(&state, &query), 0);
    assert_token(&query, HR_CHANGES_CONSUMER_GROUP_MEMBERS,
                 (struct item_key){.ids = {0, UINT32_MAX, UINT32_MAX, UINT32_MAX}});
    assert_int_equal(read_on(&state, &query), 0);
    assert_false(query.has_token);
    state_free(&state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_walk_is_cut_after_a_topic_and_loses_nothing),
        cmocka_unit_test(a_walk_that_is_cut_after_a_stream_gives_a_token_and_no_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
