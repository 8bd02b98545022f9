/* The change log's JSON and query strings, against Apache Iggy's vectors. */
#include "rig/check.h"

#include <stdio.h>

#include "server/http/change_query.h"
#include "server/http/url.h"
#include "unit/change_vectors.h"
#include "json/changes.h"

static struct json_object *vectors;

#define EACH_VECTOR(vector, list)                                                 \
    for (size_t index_ = 0; index_ < json_object_array_length(list) &&            \
                            ((vector) = json_object_array_get_idx(list, index_)); \
         index_++)

static struct json_object *section(struct json_object *parent, const char *name, size_t count)
{
    struct json_object *list = json_get(parent, name);
    assert_int_equal(json_object_array_length(list), count);
    return list;
}

static struct json_object *refused(const char *name, size_t count)
{
    return section(json_get(vectors, "refused"), name, count);
}

static const char *text_of(struct json_object *vector, const char *key)
{
    const char *text = json_object_get_string(json_get(vector, key));
    assert_non_null(text);
    return text;
}

/* Frees `written`. */
static struct json_object *parsed(struct buffer *written)
{
    struct hr_error err;
    struct json_object *tree = NULL;
    assert_ok(json_tree_parse(buffer_bytes(written), &tree, &err));
    buffer_free(written);
    return tree;
}

static void assert_written(struct buffer *written, struct json_object *vector)
{
    struct json_object *tree = parsed(written);
    if (!json_object_equal(tree, json_get(vector, "expected")))
        fail_msg("%s came out as %s", text_of(vector, "case"), json_object_to_json_string(tree));
    json_tree_free(tree);
}

static void put_record(struct buffer *out, struct json_object *vector)
{
    struct reader r = reader_of(hex_of(vector, "record_hex"));
    struct change record;
    change_read_envelope(&r, &record);
    assert_true(reader_finish(&r));
    assert_true(json_put_change_record(out, &record));
}

static void records_and_items_come_from_their_codes_and_raw_bodies(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json_object *vector = NULL;
    EACH_VECTOR (vector, section(vectors, "records", 24)) {
        put_record(&out, vector);
        assert_written(&out, vector);
    }
    EACH_VECTOR (vector, section(vectors, "items", 8)) {
        struct change item = {.group = (uint8_t)json_get_number(vector, "group"),
                              .encoded_body = hex_of(vector, "body_hex")};
        assert_true(json_put_change_item(&out, &item));
        assert_written(&out, vector);
    }
}

static void large_numbers_stay_exact(void **state)
{
    (void)state;
    struct json_object *vector = json_get(vectors, "large_values");
    struct buffer out = {0};
    put_record(&out, vector);
    struct json_object *tree = parsed(&out);
    JSON_EACH (entry, vector)
        if (strcmp(json_entry_key(entry), "record_hex") != 0)
            assert_string_equal(text_of(tree, json_entry_key(entry)),
                                text_of(vector, json_entry_key(entry)));
    json_tree_free(tree);
}

static bool put_page(struct buffer *out, struct bytes encoded)
{
    struct reader r = reader_of(encoded);
    struct change_page page;
    change_page_read(&r, &page);
    return reader_finish(&r) && json_put_change_page(out, &page);
}

static void pages_come_out_as_expected(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json_object *vector = NULL;
    EACH_VECTOR (vector, section(vectors, "responses", 6)) {
        assert_true(put_page(&out, hex_of(vector, "response_hex")));
        assert_written(&out, vector);
    }
}

static void what_is_malformed_writes_nothing(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json_object *vector = NULL;
    EACH_VECTOR (vector, refused("record_bodies", 6)) {
        struct change record = {.group = (uint8_t)json_get_number(vector, "group"),
                                .kind = (uint8_t)json_get_number(vector, "kind"),
                                .encoded_body = hex_of(vector, "body_hex")};
        assert_false(json_put_change_record(&out, &record));

        struct buffer entries = {0};
        change_put_record(&entries, &record);
        struct change_page page = {.count = 1, .entries = buffer_bytes(&entries)};
        assert_false(json_put_change_page(&out, &page));
        buffer_free(&entries);
    }
    EACH_VECTOR (vector, refused("responses", 2))
        assert_false(put_page(&out, hex_of(vector, "hex")));
    assert_int_equal(out.size, 0);
    buffer_free(&out);
}

static bool accepts(const char *prefix, const char *text, struct http_change_query *out)
{
    char copy[1024];
    (void)snprintf(copy, sizeof copy, "%s%s", prefix, text);
    struct json_object *given = NULL;
    const char *field = NULL;
    bool is_sound = url_read_query(bytes_of_text(copy), &http_changes_query, true, &given, &field,
                                   NULL) == HR_OK &&
                    http_read_change_query(given, out, &field, NULL) == HR_OK &&
                    change_query_check(&out->query, NULL) == HR_OK;
    json_object_put(given);
    return is_sound;
}

static unsigned mask_of(const struct change_query *query)
{
    struct hr_error err;
    unsigned mask = 0;
    assert_ok(change_groups_mask(query->groups, &mask, &err));
    return mask;
}

static void a_query_string_asks_what_its_binary_form_does(void **state)
{
    (void)state;
    struct hr_error err;
    struct json_object *vector = NULL;
    EACH_VECTOR (vector, section(vectors, "requests", 7)) {
        struct http_change_query asked = {0};
        assert_true(accepts("", text_of(vector, "http_query"), &asked));
        struct bytes binary = hex_of(vector, "request_hex");
        struct change_query expected;
        assert_ok(change_query_decode(binary, &expected, &err));
        /* Only the binary form keeps the order and the repeats of its groups. */
        assert_int_equal(mask_of(&asked.query), mask_of(&expected));
        asked.query.groups = expected.groups;
        struct buffer encoded = {0};
        change_query_encode(&asked.query, &encoded);
        assert_true(bytes_equal(buffer_bytes(&encoded), binary));
        buffer_free(&encoded);
    }
}

static void bad_query_strings_are_refused(void **state)
{
    (void)state;
    struct http_change_query asked;
    struct json_object *vector = NULL;
    EACH_VECTOR (vector, refused("http_queries", 12))
        assert_false(accepts("", text_of(vector, "query"), &asked));
    EACH_VECTOR (vector, section(vectors, "cursors", 4))
        assert_true(accepts("after=", text_of(vector, "text"), &asked));
    EACH_VECTOR (vector, refused("cursors", 7))
        assert_false(accepts("after=", text_of(vector, "text"), &asked));
}

int main(void)
{
    vectors = change_vectors_load();
    if (vectors == NULL)
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_and_items_come_from_their_codes_and_raw_bodies),
        cmocka_unit_test(large_numbers_stay_exact),
        cmocka_unit_test(pages_come_out_as_expected),
        cmocka_unit_test(what_is_malformed_writes_nothing),
        cmocka_unit_test(a_query_string_asks_what_its_binary_form_does),
        cmocka_unit_test(bad_query_strings_are_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    json_object_put(vectors);
    return failures;
}
