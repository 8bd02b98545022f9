#include "rig/check.h"

#include "base/list.h"
#include "base/map.h"
#include "base/task.h"

struct item {
    int key;
    struct list link;
    struct map_entry entry;
};

/* `expected` has one digit for each key. */
static void assert_list(struct list *head, const char *expected)
{
    LIST_EACH (link, head) {
        assert_int_equal('0' + CONTAINER_OF(link, struct item, link)->key, *expected++);
        assert_ptr_equal(link->next->previous, link);
        assert_ptr_equal(link->previous->next, link);
    }
    assert_string_equal(expected, "");
}

static void a_list_keeps_its_order(void **state)
{
    (void)state;
    struct item items[] = {{.key = 0}, {.key = 1}, {.key = 2}, {.key = 3}};
    struct list head;
    list_init(&head);
    assert_null(list_shift(&head));
    for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
        list_append(&head, &items[i].link);
    list_remove(&items[2].link);
    list_remove(&items[2].link);
    assert_true(list_is_empty(&items[2].link));
    assert_list(&head, "013");
    assert_ptr_equal(list_shift(&head), &items[0].link);
    assert_true(list_is_empty(&items[0].link));
    assert_list(&head, "13");
}

static void a_splice_empties_its_source(void **state)
{
    (void)state;
    struct item items[] = {{.key = 0}, {.key = 1}, {.key = 2}};
    struct list to;
    struct list from;
    list_init(&to);
    list_init(&from);
    list_append(&to, &items[0].link);
    list_splice(&to, &from);
    assert_list(&to, "0");
    list_append(&from, &items[1].link);
    list_append(&from, &items[2].link);
    list_splice(&to, &from);
    assert_list(&to, "012");
    assert_true(list_is_empty(&from));
}

static void a_task_queue_is_first_in_first_out(void **state)
{
    (void)state;
    struct task tasks[2];
    struct task_queue queue = {0};
    for (size_t first = 0; first < 2; first++) {
        task_queue_push(&queue, &tasks[first]);
        task_queue_push(&queue, &tasks[1 - first]);
        assert_ptr_equal(task_queue_shift(&queue), &tasks[first]);
        assert_ptr_equal(task_queue_shift(&queue), &tasks[1 - first]);
        assert_null(task_queue_shift(&queue));
    }
}

static void a_map_finds_what_was_added_and_keeps_its_order(void **state)
{
    (void)state;
    static struct item items[1000];
    struct map map = {0};
    for (int i = 0; i < 1000; i++) {
        items[i].key = 2 * i;
        assert_true(map_add(&map, &items[i].entry, MAP_KEY(items[i].key)));
    }
    for (int key = 0; key < 2000; key++)
        assert_ptr_equal(map_find(&map, MAP_KEY(key)), key % 2 == 0 ? &items[key / 2].entry : NULL);
    assert_int_equal(map_count(&map), 1000);
    for (int i = 0; i < 1000; i++)
        assert_ptr_equal(map_shift(&map), &items[i].entry);
    assert_null(map_shift(&map));
}

static void an_entry_of_a_map_moves_to_its_end_from_any_place(void **state)
{
    (void)state;
    static const int orders[3][4] = {{1, 2, 0, 3}, {0, 2, 1, 3}, {0, 1, 2, 3}};
    for (int moved = 0; moved < 3; moved++) {
        struct item items[4] = {{.key = 0}, {.key = 1}, {.key = 2}, {.key = 3}};
        struct map map = {0};
        for (int i = 0; i < 3; i++)
            assert_true(map_add(&map, &items[i].entry, MAP_KEY(items[i].key)));
        map_move_to_end(&map, &items[moved].entry);
        assert_true(map_add(&map, &items[3].entry, MAP_KEY(items[3].key)));
        assert_ptr_equal(map_find(&map, MAP_KEY(moved)), &items[moved].entry);
        for (int i = 0; i < 4; i++)
            assert_ptr_equal(map_shift(&map), &items[orders[moved][i]].entry);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_keeps_its_order),
        cmocka_unit_test(a_splice_empties_its_source),
        cmocka_unit_test(a_task_queue_is_first_in_first_out),
        cmocka_unit_test(a_map_finds_what_was_added_and_keeps_its_order),
        cmocka_unit_test(an_entry_of_a_map_moves_to_its_end_from_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
