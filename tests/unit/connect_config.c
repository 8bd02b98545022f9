#include "rig/check.h"

#include <sys/mman.h>
#include <unistd.h>

#include "connect/config_tree.h"
#include "connect/status.h"

struct values {
    struct settings_list list, pairs;
    char *several;
};

/* clang-format off */
static const struct setting rows[] = {
    {"list", offsetof(struct values, list), "*", .type = SETTING_LIST},
    {"pairs", offsetof(struct values, pairs), .type = SETTING_LIST, .pairs = true},
    {"several", offsetof(struct values, several), "a", .type = SETTING_TEXT, .several = true},
};
/* clang-format on */

static enum hr_status finish(const struct settings_loader *loader, void *context,
                             struct hr_error *err)
{
    const struct values *values = context;
    if (values->list.count < 3)
        return HR_OK;
    error_format(err, HR_TOO_LARGE, "too few");
    settings_blame(loader, "several", err);
    return HR_TOO_LARGE;
}

static const struct settings_table table = {
    .rows = rows, .row_count = ARRAY_LENGTH(rows), .finish = finish, .flags_only = true};

static enum hr_status load(const char *yaml, struct values *values, struct hr_error *err)
{
    int fd = memfd_create("config", 0);
    assert_int_equal(write(fd, yaml, strlen(yaml)), strlen(yaml));
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", fd);
    struct config_tree tree;
    enum hr_status status = config_tree_read(path, &tree, err);
    if (status == HR_OK)
        status = config_read_settings(&tree, tree.root, &table, NULL, values, err);
    config_tree_free(&tree);
    close(fd);
    return status;
}

static void assert_list(struct settings_list list, const char *expected)
{
    char joined[64] = "";
    for (size_t i = 0, used = 0; i < list.count; i++)
        used += (size_t)snprintf(joined + used, sizeof joined - used, "%s;", list.items[i]);
    assert_string_equal(joined, expected);
}

static void a_list_takes_a_sequence_a_scalar_or_pairs(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"", "*;", "", "a"},
        {"{list: a, pairs: b=c, several: 'd,e'}", "a;", "b=c;", "d,e"},
        {"{list: [a, b], pairs: [c=d, e=f], several: [g, h]}", "a;b;", "c=d;e=f;", "g,h"},
        {"pairs: {a.b: c=d, e: ''}", "*;", "a.b=c=d;e=;", "a"},
        {"pairs: {env: HOME}", "*;", "env=HOME;", "a"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct values values = {0};
        struct hr_error err;
        assert_ok(load(cases[i][0], &values, &err));
        assert_list(values.list, cases[i][1]);
        assert_list(values.pairs, cases[i][2]);
        assert_string_equal(values.several, cases[i][3]);
        settings_free(&table, &values);
    }
}

static void a_blamed_key_gets_its_line_or_else_that_of_its_map(void **state)
{
    (void)state;
    struct values values = {0};
    struct hr_error err;
    assert_status(load("\nlist: [a, b, c]\nseveral: d", &values, &err), HR_INVALID_ARGUMENT);
    assert_string_equal(strchr(err.message, ':'), ":3: several: too few");
    assert_status(load("\nlist: [a, b, c]", &values, &err), HR_INVALID_ARGUMENT);
    assert_string_equal(strchr(err.message, ':'), ":2: several: too few");
}

/* No config allows such a name, but a command may make one of its arguments. */
static void a_label_is_escaped(void **state)
{
    (void)state;
    struct source_kind kind = {.base.name = "kind"};
    struct connector_config config = {.name = "a\"\\\nb", .source = &kind};
    struct buffer page = {0};
    status_write_metrics(&(struct connector_status){.config = &config, .lag = 7}, 1, &page);
    buffer_put_u8(&page, 0);
    assert_non_null(
        strstr((const char *)page.data,
               "\nheadrace_connector_lag{connector=\"a\\\"\\\\\\\\x0ab\",type=\"source\","
               "kind=\"kind\"} 7\n"));
    buffer_free(&page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_takes_a_sequence_a_scalar_or_pairs),
        cmocka_unit_test(a_blamed_key_gets_its_line_or_else_that_of_its_map),
        cmocka_unit_test(a_label_is_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
