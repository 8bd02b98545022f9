#include "rig/check.h"

#include <string.h>

#include "support/nearest.h"

static void assert_nearest(const char *typed, const char *expected)
{
    static const char *const names[] = {"dev", "listen", "threads", "root.password", "log.level"};
    struct nearest nearest = {.typed = typed};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        nearest_offer(&nearest, names[i]);
    assert_string_equal(nearest.name, expected);
}

static void slips_of_the_finger_are_recognised(void **state)
{
    (void)state;
    assert_nearest("lsiten", "listen");
    assert_nearest("thread", "threads");
    assert_nearest("LOG_LEVEL", "log.level");
    assert_nearest("level", "log.level");
    assert_nearest("pass", "root.password");
}

static void any_input_gets_an_answer(void **state)
{
    (void)state;
    char long_name[1000] = "";
    memset(long_name, 'w', sizeof long_name - 1);
    assert_nearest(long_name, "root.password");
    assert_nearest("", "dev");
}

static void assert_hint(const char *typed, const char *expected)
{
    static const char *const synonyms[] = {"port", NULL};
    struct nearest nearest = {.typed = typed};
    nearest_offer(&nearest, "--set");
    nearest_offer(&nearest, "--listen");
    nearest_offer_synonyms(&nearest, "--listen", synonyms);
    nearest_offer(&nearest, "--sort");
    assert_string_equal(nearest_hint(&nearest, "<", ">").text, expected);
}

static void only_a_likely_name_is_put_as_a_question(void **state)
{
    (void)state;
    assert_hint("--ste", "did you mean <--set>?");
    assert_hint("--lis", "did you mean <--listen>?");
    assert_hint("--port", "did you mean <--listen>?");
    assert_hint("--ssl", "the nearest is <--set>; see --help");
    assert_hint("-c", "the nearest is <--set>; see --help");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slips_of_the_finger_are_recognised),
        cmocka_unit_test(any_input_gets_an_answer),
        cmocka_unit_test(only_a_likely_name_is_put_as_a_question),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
