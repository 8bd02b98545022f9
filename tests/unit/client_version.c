#include "rig/check.h"

#include <headrace/headrace.h>

static void the_library_has_the_version_of_the_project(void **state)
{
    (void)state;
    assert_string_equal(hr_version(), HEADRACE_VERSION);
    assert_string_equal(hr_version(), HR_VERSION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_has_the_version_of_the_project),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
