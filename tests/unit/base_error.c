#include "rig/check.h"

#include <errno.h>
#include <string.h>

static void callers_add_context_in_front(void **state)
{
    (void)state;
    struct hr_error err = {.code = 9};
    assert_int_equal(error_system(&err, EIO, "read %04d.index", 42), HR_IO);
    error_prefix(&err, "open partition %d", 3);
    assert_string_equal(err.message, "open partition 3: read 0042.index: Input/output error");
    assert_int_equal(err.status, HR_IO);
    assert_int_equal(err.code, 0);
}

static void a_cause_is_never_taken_for_a_format(void **state)
{
    (void)state;
    struct hr_error err;
    assert_int_equal(error_set(&err, HR_DENIED, "%s", "100%s"), HR_DENIED);
    error_prefix(&err, "send");
    assert_string_equal(err.message, "send: 100%s");
}

static void system_errors_map_to_failures(void **state)
{
    (void)state;
    assert_int_equal(error_system(NULL, ENOSPC, "write"), HR_DISK_FULL);
    assert_int_equal(error_system(NULL, EDQUOT, "write"), HR_DISK_FULL);
    assert_int_equal(error_system(NULL, ENOENT, "open"), HR_NOT_FOUND);
    assert_int_equal(error_system(NULL, EADDRINUSE, "bind"), HR_IN_USE);
    assert_int_equal(error_system(NULL, ECONNRESET, "read"), HR_DISCONNECTED);
    for (int errnum = 0; errnum < 200; errnum++)
        assert_int_not_equal(error_system(NULL, errnum, "call"), HR_OK);
}

static void long_messages_are_cut_and_terminated(void **state)
{
    (void)state;
    struct hr_error err;
    error_system(&err, EIO, "%1000s", "x");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    error_prefix(&err, "top");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    assert_memory_equal(err.message, "top: ", 5);
}

static void the_error_is_optional(void **state)
{
    (void)state;
    error_prefix(NULL, "context");
    assert_int_equal(error_no_memory(NULL), HR_NO_MEMORY);
}

static void statuses_have_distinct_names(void **state)
{
    (void)state;
    assert_string_equal(hr_status_name(HR_TOPIC_NOT_FOUND), "topic_not_found");
    const char *seen[1000];
    size_t count = 0;
    for (unsigned number = 0; number < ARRAY_LENGTH(seen); number++) {
        const char *name = hr_status_name((enum hr_status)number);
        if (strcmp(name, "unknown") == 0)
            continue;
        for (size_t i = 0; i < count; i++)
            assert_string_not_equal(seen[i], name);
        seen[count++] = name;
    }
    assert_in_range(count, 2, ARRAY_LENGTH(seen) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_add_context_in_front),
        cmocka_unit_test(a_cause_is_never_taken_for_a_format),
        cmocka_unit_test(system_errors_map_to_failures),
        cmocka_unit_test(long_messages_are_cut_and_terminated),
        cmocka_unit_test(the_error_is_optional),
        cmocka_unit_test(statuses_have_distinct_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
