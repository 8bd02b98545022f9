/* The engine, on a table of its own. integration/test_settings.py covers the server's. */
#include "rig/check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/settings.h"

struct values {
    bool fast;
    char *name;
    char *token;
    unsigned colour;
    uint64_t count, size, wait_us;
};

#define FIELD(name) offsetof(struct values, name)
#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define NO_WORDS ((char *[]){NULL})

static const char *const colours[] = {"red", "green", "blue", NULL};

static const struct setting rows[] = {
    {"fast", FIELD(fast), "no", "Hurry.", .type = SETTING_BOOL},
    {"name", FIELD(name), "first", "A name.", .type = SETTING_TEXT,
     .fallback_variable = "OLD_NAME"},
    {"auth.token", FIELD(token), NULL, "A token.", .type = SETTING_TEXT, .max = 20, .secret = true},
    {"colour", FIELD(colour), "red", "A colour.", .type = SETTING_CHOICE, .choices = colours},
    {"pool.count", FIELD(count), "1", "A count.", .type = SETTING_COUNT, .min = 1, .max = 9},
    {"pool.deep.max_size", FIELD(size), "1kB", "A size.", .type = SETTING_SIZE},
    {"pool.deep.wait", FIELD(wait_us), "1s", "A wait.", .type = SETTING_DURATION, .hidden = true},
};

static const struct settings_table table = {"tool", "Does things.", rows, ARRAY_LENGTH(rows),
                                            NULL,   false};

static void expect_warning(const struct logger *logger, enum logger_level level,
                           const char *message)
{
    (void)logger;
    assert_int_equal(level, LOGGER_WARN);
    check_expected_ptr(message);
}

/* `yaml` may be NULL. */
static enum hr_status load(const char *yaml, char **environment, char **flags, struct values *out,
                           struct hr_error *err)
{
    char path[32];
    char *arguments[16] = {"--config", path};
    for (size_t i = 0; flags[i] != NULL; i++)
        arguments[2 + i] = flags[i];
    int fd = memfd_create("config", 0);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (yaml != NULL)
        assert_int_equal(write(fd, yaml, strlen(yaml)), strlen(yaml));

    struct logger logger = {.capture = expect_warning};
    struct settings_input input = {yaml != NULL ? arguments : flags, environment, &logger, NULL};
    enum settings_request request;
    *out = (struct values){0};
    enum hr_status status = settings_load(&table, &input, out, &request, err);
    close(fd);
    return status;
}

static void assert_refused(const char *yaml, char **flags, const char *expected)
{
    struct hr_error err;
    struct values values;
    assert_status(load(yaml, NO_WORDS, flags, &values, &err), HR_INVALID_ARGUMENT);
    if (strstr(err.message, expected) == NULL || strstr(err.message, "hunter") != NULL)
        fail_msg("expected \"%s\" and no secret in \"%s\"", expected, err.message);
    assert_null(values.name);
}

static void each_source_beats_the_one_before(void **state)
{
    (void)state;
    struct hr_error err;
    struct values values;
    assert_ok(load("name: file\ncolour: green\npool: {count: 2}",
                   WORDS("HEADRACE_COLOUR=Blue", "HEADRACE_POOL_COUNT=3"),
                   WORDS("--pool-count=4", "--fast", "--set", "pool.count=5"), &values, &err));
    assert_int_equal(values.size, 1000);
    assert_string_equal(values.name, "file");
    assert_int_equal(values.colour, 2);
    assert_int_equal(values.count, 5);
    assert_true(values.fast);
    assert_null(values.token);
    settings_free(&table, &values);
}

static void a_fallback_variable_yields_to_the_own_one(void **state)
{
    (void)state;
    struct hr_error err;
    struct values values;
    assert_ok(load("name: file", WORDS("OLD_NAME=a=b"), NO_WORDS, &values, &err));
    assert_string_equal(values.name, "a=b");
    settings_free(&table, &values);
    assert_ok(load(NULL, WORDS("HEADRACE_NAME=new", "OLD_NAME="), NO_WORDS, &values, &err));
    assert_string_equal(values.name, "new");
    settings_free(&table, &values);
}

static void an_unknown_variable_only_warns(void **state)
{
    (void)state;
    struct hr_error err;
    struct values values;
    expect_string(
        expect_warning, message,
        "ignoring the unknown variable HEADRACE_TOKEN; did you mean HEADRACE_AUTH_TOKEN?");
    assert_ok(load(NULL,
                   WORDS("HEADRACE_TOKEN=hunter2", "HEADRACE_URL=x", "HEADRACE_TEST_A=1", "A=b"),
                   NO_WORDS, &values, &err));
    settings_free(&table, &values);
}

static void nested_and_dotted_keys_mix(void **state)
{
    (void)state;
    static const char *const files[] = {
        "pool.deep.wait: 7d",
        "pool:\n  deep:\n    wait: 7 days\n",
        "pool:\n  deep.wait: '1 week'\n",
        "\xef\xbb\xbf---\r\nauth:\r\npool.deep:\r\n  wait: 7D # a week\r\n...\r\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        struct hr_error err;
        struct values values;
        assert_ok(load(files[i], NO_WORDS, NO_WORDS, &values, &err));
        assert_int_equal(values.wait_us, SECOND_US * 86400 * 7);
        settings_free(&table, &values);
    }
}

static void a_bad_file_is_refused_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\npool:\n  cuont: 2", ":3: unknown key \"pool.cuont\"; did you mean \"pool.count\"?"},
        {"pol:\n  count: 2", ":1: unknown key \"pol\"; did you mean \"pool\"?"},
        {"\"\": 2", ":1: unknown key \"\""},
        {"pool.count: 10", ":1: pool.count: expected a whole number from 1 to 9, not \"10\""},
        {"colour: pink", "colour: expected red, green or blue, not \"pink\""},
        {"pool.count: 2\npool:\n  count: 2", ":3: duplicate key \"pool.count\", first on line 1"},
        {"pool:\npool:", ":2: duplicate key \"pool\""},
        {"fast: no\n---\nfast: no", ":2: a second document"},
        {"name: [a]", ":1: name: expected one value"},
        {"name: ~", ":1: name: has no value"},
        {"name: |\n  a\n", ":1: name: the value holds a line break"},
        {"name: \"a\\0b\"", "control character"},
        {"\"name\\0b\": a", "control character"},
        {"pool: 3", ":1: pool: expected lines"},
        {"fast:\u00a0no", "a no-break space"},
        {"```yaml\nfast: no\n```", "Markdown fence"},
        {"- fast", ":1: expected lines"},
        {"[a]: b", ":1: expected a key"},
        {"pool:\n\tcount: 2", "indent with spaces"},
        {"\n\nname: caf\xe9\n", ":3: invalid YAML"},
        {"name: \"a\nfast: no\n", "quoted scalar from line 1"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_refused(cases[i][0], NO_WORDS, cases[i][1]);
}

static void a_bad_flag_is_refused_by_name(void **state)
{
    (void)state;
    assert_refused(NULL, WORDS("--color=red"), "unknown flag --color; did you mean --colour?");
    assert_refused(NULL, WORDS("--conf", "a"), "did you mean --config?");
    assert_refused(NULL, WORDS("--name"), "--name needs a value");
    assert_refused(NULL, WORDS("--name", "--fast"), "--name needs a value");
    assert_refused(NULL, WORDS("--name="), "--name: name: has no value");
    assert_refused(NULL, WORDS("--name=\xff"), "not UTF-8");
    assert_refused(NULL, WORDS("--fast=maybe"), "--fast: fast: expected true or false");
    assert_refused(NULL, WORDS("--fast", "no"), "unexpected argument \"no\"");
    assert_refused(NULL, WORDS("--print-config=no"), "takes no value");
    assert_refused(NULL, WORDS("--set", "pool.deep.wait=5"),
                   "--set: pool.deep.wait: expected a dur");
    assert_refused(NULL, WORDS("--set=pool.deep.wai=5s"),
                   "the nearest is \"pool.deep.max_size\"; see --help");
    assert_refused("", WORDS("--config=b"), "only once");
}

static void no_mistake_shows_a_secret(void **state)
{
    (void)state;
    static const char *const files[] = {
        "auth.token: hunter2-hunter2-hunter2",
        "auth.tokn: hunter2",
        "auth.token:hunter2",
        "auth:\n  token hunter2",
        "auth: {token:hunter2}",
        "auth: {token: a,hunter2}",
        "auth.token: *hunter2",
        "auth.token: &hunter2",
        "auth.token: !hunter2",
        "auth.token: {hunter2}",
        "auth.token: \"hunter2",
        "auth.token: a: hunter2",
        "auth.token: #hunter2",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        assert_refused(files[i], NO_WORDS, "/proc/self/fd/");
    assert_refused(NULL, WORDS("--set", "auth.tokn=hunter2"), "auth.token");
    assert_refused(NULL, WORDS("--set", "auth.token:hunter2"), "KEY=VALUE");
    assert_refused(NULL, WORDS("--set", "auth.token=a", "hunter2"), "quote");
    assert_refused(NULL, WORDS("--auth-tokn=hunter2"), "--auth-token");
    assert_refused(NULL, WORDS("--auth-token hunter2"), "--auth-token");
    assert_refused(NULL, WORDS("auth.token=hunter2"), "unexpected argument");
}

static void a_printed_config_loads_back_without_its_secrets(void **state)
{
    (void)state;
    struct hr_error err;
    struct values values;
    char name[] = "null: \"caf\u00e9\" # \\";
    assert_ok(load(NULL, NO_WORDS,
                   WORDS("--name", name, "--auth-token=hunter2", "--pool-deep-max-size=1.5KiB"),
                   &values, &err));
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    assert_non_null(out);
    assert_ok(settings_print_config(&table, &values, out, &err));
    assert_int_equal(fclose(out), 0);
    settings_free(&table, &values);
    assert_null(strstr(text, "hunter2"));
    assert_null(strstr(text, "wait"));

    assert_ok(load(text, NO_WORDS, NO_WORDS, &values, &err));
    assert_string_equal(values.name, name);
    assert_int_equal(values.size, 1536);
    assert_null(values.token);
    settings_free(&table, &values);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_source_beats_the_one_before),
        cmocka_unit_test(a_fallback_variable_yields_to_the_own_one),
        cmocka_unit_test(an_unknown_variable_only_warns),
        cmocka_unit_test(nested_and_dotted_keys_mix),
        cmocka_unit_test(a_bad_file_is_refused_with_its_line),
        cmocka_unit_test(a_bad_flag_is_refused_by_name),
        cmocka_unit_test(no_mistake_shows_a_secret),
        cmocka_unit_test(a_printed_config_loads_back_without_its_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
