#include "connect/transforms/patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "json/scan.h"

/* In the order of `test_names`. Those up to VALUE_REGEX look at text. */
enum test_kind {
    KEY,
    KEY_STARTS_WITH,
    KEY_ENDS_WITH,
    KEY_CONTAINS,
    KEY_REGEX,
    VALUE_CONTAINS,
    VALUE_REGEX,
    VALUE_EQUALS,
    VALUE_GREATER_THAN,
    VALUE_LESS_THAN,
    VALUE_BETWEEN,
    VALUE_IS,
};

static const char *const test_names[] = {"key",
                                         "key_starts_with",
                                         "key_ends_with",
                                         "key_contains",
                                         "key_regex",
                                         "value_contains",
                                         "value_regex",
                                         "value_equals",
                                         "value_greater_than",
                                         "value_less_than",
                                         "value_between",
                                         "value_is",
                                         NULL};

enum value_type { IS_NULL, IS_STRING, IS_NUMBER, IS_BOOLEAN, IS_OBJECT, IS_ARRAY, IS_NOT_NULL };
static const char *const type_names[] = {"null",   "string", "number",   "boolean",
                                         "object", "array",  "not_null", NULL};

/* A regular expression may neither backtrack without end nor take much memory. */
enum { REGEX_STEPS_MAX = 1000000, REGEX_KIB_MAX = 16384 };

/* A pattern is a run of tests, all of which must hold. */
struct pattern_test {
    enum test_kind kind;
    bool ends_pattern;
    unsigned type;            /* for VALUE_IS, and of the operand of VALUE_EQUALS */
    struct bytes text, upper; /* the operands; a string's is unquoted */
    pcre2_code *regex;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static enum value_type type_of(struct bytes value)
{
    switch (value.data[0]) {
    case 'n':
        return IS_NULL;
    case '"':
        return IS_STRING;
    case 't':
    case 'f':
        return IS_BOOLEAN;
    case '{':
        return IS_OBJECT;
    case '[':
        return IS_ARRAY;
    default:
        return IS_NUMBER;
    }
}

struct reading {
    struct config_tree *tree;
    struct arena *arena;
    struct hr_error *err;
};

static enum hr_status read_text(const struct reading *reading, const struct config_node *node,
                                struct bytes *out)
{
    enum hr_status status = config_resolve(reading->tree, node, out, reading->err);
    if (status != HR_OK)
        return status;
    if (out->size == 0 && !(node->is_quoted && node->text.size == 0))
        return config_refuse(reading->tree, node, reading->err, "a name or a text is missing");
    *out = arena_bytes(reading->arena, *out);
    return reading->arena->failed ? error_no_memory(reading->err) : HR_OK;
}

static enum hr_status read_number(const struct reading *reading, struct config_node node,
                                  enum test_kind kind, struct bytes *out)
{
    node.key = test_names[kind];
    enum hr_status status = read_text(reading, &node, out);
    if (status == HR_OK && !json_scan_is_number(*out))
        return config_refuse(reading->tree, &node, reading->err,
                             "expected a number as JSON has them, such as 5 or -0.25");
    return status;
}

static enum hr_status read_range(const struct reading *reading, const struct config_node *node,
                                 struct pattern_test *test)
{
    if (node->shape == CONFIG_LIST && node->count == 2) {
        enum hr_status status = read_number(reading, *node->first, test->kind, &test->text);
        if (status == HR_OK)
            status = read_number(reading, *node->first->next, test->kind, &test->upper);
        if (status != HR_OK || json_scan_compare_numbers(test->text, test->upper) <= 0)
            return status;
    }
    return config_refuse(reading->tree, node, reading->err, "expected [LOWEST, HIGHEST]");
}

static enum hr_status read_equal(const struct reading *reading, const struct config_node *node,
                                 struct pattern_test *test)
{
    enum hr_status status =
        fields_read_scalar(reading->tree, node, reading->arena, &test->text, reading->err);
    if (status != HR_OK)
        return status;
    test->type = type_of(test->text);
    return test->type == IS_STRING ? read_text(reading, node, &test->text) : HR_OK;
}

static enum hr_status read_regex(const struct reading *reading, const struct config_node *node,
                                 struct pattern_test *test)
{
    enum hr_status status = read_text(reading, node, &test->text);
    if (status != HR_OK)
        return status;
    int fault;
    size_t at;
    test->regex = pcre2_compile(test->text.data, test->text.size, PCRE2_UTF | PCRE2_DOLLAR_ENDONLY,
                                &fault, &at, NULL);
    if (test->regex == NULL) {
        uint8_t cause[128];
        pcre2_get_error_message(fault, cause, sizeof cause);
        return config_refuse(reading->tree, node, reading->err, "%s, at byte %zu",
                             (const char *)cause, at);
    }
    test->match = pcre2_match_data_create(1, NULL);
    test->limits = pcre2_match_context_create(NULL);
    if (test->match == NULL || test->limits == NULL)
        return error_no_memory(reading->err);
    pcre2_set_match_limit(test->limits, REGEX_STEPS_MAX);
    pcre2_set_heap_limit(test->limits, REGEX_KIB_MAX);
    return HR_OK;
}

static enum hr_status read_test(const struct reading *reading, const struct config_node *node,
                                struct pattern_test *test)
{
    switch (test->kind) {
    case KEY_REGEX:
    case VALUE_REGEX:
        return read_regex(reading, node, test);
    case VALUE_EQUALS:
        return read_equal(reading, node, test);
    case VALUE_GREATER_THAN:
    case VALUE_LESS_THAN:
        return read_number(reading, *node, test->kind, &test->text);
    case VALUE_BETWEEN:
        return read_range(reading, node, test);
    case VALUE_IS:
        if (node->shape == CONFIG_NULL && node->text.size > 0)
            return HR_OK; /* the word null */
        return config_choose(reading->tree, node, "type", type_names, &test->type, reading->err);
    default:
        return read_text(reading, node, &test->text);
    }
}

static enum hr_status read_pattern(const struct reading *reading, const struct config_node *node,
                                   struct patterns *out)
{
    if (node->shape != CONFIG_MAP || node->count == 0 || config_is_reference(node)) {
        struct pattern_test *test = &out->tests[out->count++];
        *test = (struct pattern_test){.kind = KEY, .ends_pattern = true};
        return read_test(reading, node, test);
    }
    enum hr_status status = config_check_keys(reading->tree, node, &(struct settings_table){0},
                                              test_names, reading->err);
    for (const struct config_node *item = node->first; status == HR_OK && item != NULL;
         item = item->next) {
        struct pattern_test *test = &out->tests[out->count++];
        while (test->kind < VALUE_IS && strcmp(test_names[test->kind], item->key) != 0)
            test->kind++;
        test->ends_pattern = item->next == NULL;
        status = read_test(reading, item, test);
    }
    return status;
}

enum hr_status patterns_read(struct config_tree *tree, const struct config_node *node,
                             struct arena *arena, struct patterns *out, struct hr_error *err)
{
    if (node->shape == CONFIG_NULL || (node->shape == CONFIG_LIST && node->count == 0))
        return config_refuse(tree, node, err, "expected a list of names or patterns");
    size_t room = 1 + node->count;
    CONFIG_EACH (item, node)
        room += item->count;
    out->tests = arena_allocate(arena, room * sizeof *out->tests);
    if (out->tests == NULL)
        return error_no_memory(err);
    struct reading reading = {tree, arena, err};
    if (node->shape != CONFIG_LIST)
        return read_pattern(&reading, node, out);
    CONFIG_EACH (item, node) {
        enum hr_status status = read_pattern(&reading, item, out);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

void patterns_close(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        pcre2_match_context_free(patterns->tests[i].limits);
        pcre2_match_data_free(patterns->tests[i].match);
        pcre2_code_free(patterns->tests[i].regex);
    }
}

/* 1 if it holds, 0 if not, or PCRE2's error. */
static int test_text(const struct pattern_test *test, struct bytes text)
{
    if (test->regex != NULL) {
        int result =
            pcre2_match(test->regex, text.data, text.size, 0, 0, test->match, test->limits);
        return result == PCRE2_ERROR_NOMATCH ? 0 : result < 0 ? result : 1;
    }
    struct bytes part = test->text;
    if (text.size < part.size)
        return 0;
    switch (test->kind) {
    case KEY_STARTS_WITH:
        return bytes_equal((struct bytes){text.data, part.size}, part);
    case KEY_ENDS_WITH:
        return bytes_equal((struct bytes){text.data + text.size - part.size, part.size}, part);
    case KEY_CONTAINS:
    case VALUE_CONTAINS:
        return memmem(text.data, text.size, part.data, part.size) != NULL;
    default:
        return bytes_equal(text, part);
    }
}

static bool test_number(const struct pattern_test *test, struct bytes value)
{
    int order = json_scan_compare_numbers(value, test->text);
    switch (test->kind) {
    case VALUE_GREATER_THAN:
        return order > 0;
    case VALUE_LESS_THAN:
        return order < 0;
    case VALUE_BETWEEN:
        return order >= 0 && json_scan_compare_numbers(value, test->upper) <= 0;
    default:
        return order == 0;
    }
}

/* As test_text(). */
static int test_field(const struct pattern_test *test, struct json_fields *fields,
                      const struct json_field *field)
{
    if (test->kind <= KEY_REGEX)
        return test_text(test, field->name);
    enum value_type type = type_of(field->value);
    if (test->kind == VALUE_IS)
        return test->type == IS_NOT_NULL ? type != IS_NULL : type == test->type;
    enum value_type wanted = test->kind <= VALUE_REGEX ? IS_STRING : IS_NUMBER;
    if (type != (test->kind == VALUE_EQUALS ? test->type : wanted))
        return 0;
    if (type == IS_NUMBER)
        return test_number(test, field->value);
    if (type != IS_STRING)
        return bytes_equal(field->value, test->text);
    struct bytes text = fields_unquote(fields, field->value);
    return fields->scratch.failed ? PCRE2_ERROR_NOMEMORY : test_text(test, text);
}

enum hr_status patterns_match(const struct patterns *patterns, struct json_fields *fields,
                              const struct json_field *field, bool *out, struct hr_error *err)
{
    *out = false;
    int holds = 1;
    for (size_t i = 0; !*out && i < patterns->count; i++) {
        const struct pattern_test *test = &patterns->tests[i];
        if (holds)
            holds = test_field(test, fields, field);
        if (holds == PCRE2_ERROR_NOMEMORY)
            return error_no_memory(err);
        if (holds < 0)
            return error_set(err, HR_INVALID_RECORD, "too much work for a %s",
                             test_names[test->kind]);
        if (test->ends_pattern) {
            *out = holds;
            holds = 1;
        }
    }
    return HR_OK;
}
