/* The change log's binary and text forms against Apache Iggy's vectors, through the codecs and
 * through the public client. */
#include "unit/client_mock.h"

#include <inttypes.h>
#include <json.h>

#include "base/base64.h"
#include "model/change_pages.h"
#include "unit/change_vectors.h"

static struct json_object *vectors;

static struct json_object *get(struct json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

/* NULL for a member that is null or missing. */
static const char *text_of(struct json_object *object, const char *key)
{
    return json_object_get_string(get(object, key));
}

static uint64_t number_of(struct json_object *object, const char *key)
{
    return json_object_get_uint64(get(object, key));
}

/* NULL after the last of exactly `count`. */
static struct json_object *nth(struct json_object *list, size_t count, size_t index)
{
    assert_int_equal(json_object_array_length(list), count);
    return index < count ? json_object_array_get_idx(list, index) : NULL;
}

#define EACH_VECTOR(vector, list, count) \
    for (size_t index_ = 0; ((vector) = nth(list, count, index_)) != NULL; index_++)
#define REFUSED(name) get(get(vectors, "refused"), name)
#define CONSTANT(name) get(get(vectors, "constants"), name)

/* Frees `encoded`. */
static void assert_encoded(struct buffer *encoded, struct json_object *vector, const char *key)
{
    assert_true(bytes_equal(buffer_bytes(encoded), hex_of(vector, key)));
    buffer_free(encoded);
}

/* Comparing the public structs. What a vector leaves out must be zero or NULL. */

static void assert_text(struct json_object *expected, const char *key, const char *text)
{
    assert_int_equal(text != NULL, get(expected, key) != NULL);
    if (text != NULL)
        assert_string_equal(text, text_of(expected, key));
}

static void assert_u128(struct json_object *expected, const char *key, struct hr_u128 value)
{
    char text[33];
    (void)snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, value.high, value.low);
    if (get(expected, key) != NULL || (value.high | value.low) != 0)
        assert_text(expected, key, text);
}

static size_t assert_options(struct json_object *expected, struct hr_pairs pairs, bool is_explicit)
{
    size_t count = 0;
    for (struct hr_pair pair; hr_pairs_next(&pairs, &pair); count++) {
        char text[256];
        (void)snprintf(text, sizeof text, "%.*s", (int)pair.key.size, (const char *)pair.key.data);
        struct json_object *option = get(expected, text);
        bool is_number = pair.value.kind == HR_VALUE_U64;
        assert_true(is_number || pair.value.kind == HR_VALUE_STRING);
        if (is_number)
            (void)snprintf(text, sizeof text, "%" PRIu64, load_u64(pair.value.data));
        else
            (void)snprintf(text, sizeof text, "%.*s", (int)pair.value.size,
                           (const char *)pair.value.data);
        assert_text(option, "value", text);
        assert_text(option, "kind", is_number ? "uint64" : "string");
        assert_int_equal(json_object_get_boolean(get(option, "explicit")), is_explicit);
    }
    return count;
}

static size_t member_count(struct json_object *object)
{
    return object != NULL ? (size_t)json_object_object_length(object) : 0;
}

static uint32_t rights_of(struct json_object *flags)
{
    static const char *const names[][2] = {
        {"manage_servers"},
        {"read_servers"},
        {"manage_users"},
        {"read_users"},
        {"manage_streams", "manage_stream"},
        {"read_streams", "read_stream"},
        {"manage_topics", "manage_topic"},
        {"read_topics", "read_topic"},
        {"poll_messages"},
        {"send_messages"},
    };
    assert_non_null(flags);
    uint32_t rights = 0;
    for (size_t bit = 0; bit < ARRAY_LENGTH(names); bit++)
        for (size_t i = 0; i < 2 && names[bit][i] != NULL; i++)
            rights |= (uint32_t)json_object_get_boolean(get(flags, names[bit][i])) << bit;
    return rights;
}

static struct json_object *get_by_id(struct json_object *object, uint32_t id)
{
    char key[16];
    (void)snprintf(key, sizeof key, "%" PRIu32, id);
    return get(object, key);
}

static void assert_permissions(struct json_object *expected, const struct hr_permissions *given)
{
    assert_int_equal(given != NULL, expected != NULL);
    if (given == NULL)
        return;
    assert_int_equal(given->global_rights, rights_of(get(expected, "global")));
    size_t count = member_count(get(expected, "streams"));
    for (size_t i = 0; i < given->grant_count; i++) {
        struct hr_grant grant = given->grants[i];
        struct json_object *flags = get_by_id(get(expected, "streams"), grant.stream_id);
        if (grant.topic_id == HR_WHOLE_STREAM)
            count += member_count(get(flags, "topics"));
        else
            flags = get_by_id(get(flags, "topics"), grant.topic_id);
        assert_int_equal(grant.rights, rights_of(flags));
    }
    assert_int_equal(given->grant_count, count);
}

static void assert_body(struct json_object *expected, const struct hr_metadata *entry)
{
#define SAME_AS(field, key) assert_int_equal(entry->field, number_of(expected, key))
#define SAME(field) SAME_AS(field, #field)
    SAME(stream_id);
    SAME(topic_id);
    SAME(group_id);
    SAME(member_id);
    SAME(partition_id);
    SAME(user_id);
    SAME(stream_created_op);
    SAME(topic_created_op);
    SAME_AS(user_created_us, "user_created_at");
    SAME_AS(created_us, "created_at");
    SAME_AS(partition_count, "partitions_count");
    SAME_AS(group_count, "consumer_groups_count");
    SAME_AS(member_count, "members_count");
    SAME(session);
    SAME_AS(expires_us, "expiry");
    SAME(requested_op);
    SAME(options_unreadable);
    assert_int_equal(entry->has_requested_op, get(expected, "requested_op") != NULL);
    assert_int_equal(entry->has_member_id, get(expected, "member_id") != NULL);
    assert_u128(expected, "client_id", entry->client_id);
    assert_text(expected, entry->group == HR_CHANGES_USERS ? "username" : "name", entry->name);
    assert_text(expected, "reason", hr_change_reason_name(entry->kind, entry->reason));
    assert_text(expected, "status", ((const char *[]){NULL, "active", "inactive"})[entry->status]);
    assert_permissions(get(expected, "permissions"), entry->permissions);
    struct json_object *options = get(expected, "options");
    assert_int_equal(assert_options(options, entry->options, true) +
                         assert_options(options, entry->derived_options, false),
                     member_count(options));
    struct json_object *ids =
        get(expected,
            entry->group == HR_CHANGES_PARTITIONS ? "removed_partition_ids" : "partition_ids");
    assert_int_equal(entry->partition_id_count, ids != NULL ? json_object_array_length(ids) : 0);
    for (size_t i = 0; i < entry->partition_id_count; i++)
        assert_int_equal(entry->partition_ids[i],
                         json_object_get_uint64(json_object_array_get_idx(ids, i)));
}

static void assert_entry(struct json_object *expected, const struct hr_metadata *entry)
{
    SAME(op);
    SAME(ordinal);
    SAME_AS(time_us, "timestamp");
    SAME(actor_user_id);
    assert_int_equal(entry->has_actor, get(expected, "actor_user_id") != NULL);
    assert_u128(expected, "checksum", entry->checksum);
    assert_int_equal(entry->is_known, get(expected, "body") == NULL);
    if (entry->is_known) {
        assert_text(expected, "group", hr_change_group_name(entry->group));
        assert_text(expected, "kind", hr_change_kind_name(entry->kind));
        assert_body(expected, entry);
        return;
    }
    char body[64];
    SAME(group);
    SAME(kind);
    assert_true(BASE64_CAPACITY(entry->body_size) <= sizeof body);
    base64_encode((struct bytes){entry->body, entry->body_size}, BASE64_STANDARD, body);
    assert_text(expected, "body", body);
}

static void assert_entries(struct json_object *expected, const struct hr_metadata *entry)
{
    for (size_t i = 0; i < json_object_array_length(expected); i++, entry = entry->next) {
        assert_non_null(entry);
        assert_entry(json_object_array_get_idx(expected, i), entry);
    }
    assert_null(entry);
}

/* Asking a mock. */

static struct hr_changes_query query;
static const struct hr_changes_info *info;

static enum hr_status call_changes(struct mock *mock)
{
    hr_info_free(info);
    info = NULL;
    return hr_metadata_changes(mock->client, &query, &info, &mock->err);
}

static void connect_quietly(struct mock *mock)
{
    mock_reset(mock);
    mock_connect(mock);
}

static void answer(struct mock *mock, struct bytes reply, enum hr_status expected)
{
    query = (struct hr_changes_query){.struct_size = sizeof query};
    connect_quietly(mock);
    mock_begin(mock, call_changes);
    mock_hear(mock, IGGY_OP_READ);
    mock_reply(mock, 0, reply);
    mock_expect(mock, expected);
}

static void answer_with_entry(struct mock *mock, enum hr_changes_phase phase, struct bytes entry,
                              enum hr_status expected)
{
    struct buffer reply = {0};
    change_page_encode(&(struct change_page){.phase = phase, .count = 1, .entries = entry}, &reply);
    answer(mock, buffer_bytes(&reply), expected);
    buffer_free(&reply);
}

/* Encodes the entry anew from its fields. */
static void put_again(struct buffer *out, struct change entry, bool is_item)
{
    struct buffer body = {0};
    if (entry.is_known) {
        change_body_encode(entry.group, entry.kind, &entry.body, &body);
        entry.encoded_body = buffer_bytes(&body);
    }
    (is_item ? change_put_item : change_put_record)(out, &entry);
    buffer_free(&body);
}

static const struct hr_metadata *pass_through(struct mock *mock, struct json_object *vector,
                                              bool is_item)
{
    const char *key = is_item ? "item_hex" : "record_hex";
    struct reader r = reader_of(hex_of(vector, key));
    struct change entry;
    struct buffer again = {0};
    (is_item ? change_read_item : change_read_record)(&r, &entry);
    assert_true(reader_finish(&r) && entry.is_known);
    put_again(&again, entry, is_item);
    assert_encoded(&again, vector, key);
    answer_with_entry(mock, is_item ? HR_PHASE_CURRENT : HR_PHASE_CHANGES, hex_of(vector, key),
                      HR_OK);
    return is_item ? info->items : info->records;
}

static void check_entry(struct mock *mock, struct json_object *vector, bool is_item)
{
    const struct hr_metadata *entry = pass_through(mock, vector, is_item);
    assert_entry(get(vector, "expected"), entry);
    assert_int_equal(entry->group, number_of(vector, "group"));
    assert_int_equal(entry->kind, number_of(vector, "kind"));
    assert_true(
        bytes_equal((struct bytes){entry->body, entry->body_size}, hex_of(vector, "body_hex")));
}

static void records_and_items(void **state)
{
    struct json_object *vector;
    EACH_VECTOR (vector, get(vectors, "records"), 24)
        check_entry(*state, vector, false);
    EACH_VECTOR (vector, get(vectors, "items"), 8)
        check_entry(*state, vector, true);
    EACH_VECTOR (vector, REFUSED("record_bodies"), 6) {
        struct buffer record = {0};
        change_put_record(&record, &(struct change){.op = 1,
                                                    .group = (uint8_t)number_of(vector, "group"),
                                                    .kind = (uint8_t)number_of(vector, "kind"),
                                                    .encoded_body = hex_of(vector, "body_hex")});
        answer_with_entry(*state, HR_PHASE_CHANGES, buffer_bytes(&record), HR_MALFORMED);
        buffer_free(&record);
    }
}

static void large_values(void **state)
{
    struct json_object *expected = get(vectors, "large_values");
    const struct hr_metadata *entry = pass_through(*state, expected, false);
    SAME(op);
    SAME(ordinal);
    SAME_AS(time_us, "timestamp");
    SAME_AS(user_created_us, "user_created_at");
    SAME(session);
    assert_u128(expected, "checksum", entry->checksum);
    assert_u128(expected, "client_id", entry->client_id);
}

static void check_page_codec(struct json_object *vector)
{
    struct bytes whole = hex_of(vector, "response_hex");
    struct change_page page;
    for (size_t size = 0; size <= whole.size; size++) {
        struct reader r = reader_of((struct bytes){whole.data, size});
        change_page_read(&r, &page);
        assert_int_equal(reader_finish(&r), size == whole.size);
    }
    struct buffer entries = {0}, again = {0};
    struct reader r = reader_of(page.entries);
    for (struct change entry; change_page_next(&page, &r, &entry);)
        put_again(&entries, entry, page.phase == HR_PHASE_CURRENT);
    page.entries = buffer_bytes(&entries);
    change_page_encode(&page, &again);
    buffer_free(&entries);
    assert_encoded(&again, vector, "response_hex");
}

static void responses(void **state)
{
    struct json_object *vector;
    EACH_VECTOR (vector, get(vectors, "responses"), 6) {
        check_page_codec(vector);
        answer(*state, hex_of(vector, "response_hex"), HR_OK);
        struct json_object *expected = get(vector, "expected");
        const struct hr_changes_info *entry = info;
        assert_int_equal(info->status,
                         number_of(CONSTANT("statuses"), text_of(expected, "status")));
        assert_int_equal(info->phase, number_of(CONSTANT("phases"), text_of(expected, "phase")));
        SAME(oldest_op);
        SAME_AS(retained_since_us, "retained_since");
        SAME(head_op);
        SAME(has_more);
        assert_int_equal(info->log_id != NULL, get(expected, "log_id") != NULL);
        if (info->log_id != NULL)
            assert_u128(expected, "log_id", *info->log_id);
        struct hr_change_text next = hr_change_cursor_format(info->next);
        struct hr_change_text token = hr_page_token_format(info->current_page_token);
        assert_text(expected, "next", info->next != NULL ? next.text : NULL);
        assert_text(expected, "current_page_token",
                    info->current_page_token != NULL ? token.text : NULL);
        assert_entries(get(expected, "records"), info->records);
        assert_entries(get(expected, "items"), info->items);
    }
    EACH_VECTOR (vector, REFUSED("responses"), 2)
        answer(*state, hex_of(vector, "hex"), HR_MALFORMED);
}

static void set_query(struct json_object *input)
{
    static struct hr_change_cursor cursor;
    static struct hr_page_token token;
    static uint8_t groups[1024];
    struct hr_error err;
    struct json_object *names = get(input, "groups");
    query = (struct hr_changes_query){
        .struct_size = sizeof query,
        .start = (enum hr_changes_start)number_of(CONSTANT("start_modes"), text_of(input, "start")),
        .after = get(input, "cursor") != NULL ? &cursor : NULL,
        .page_token = get(input, "page_token") != NULL ? &token : NULL,
        .groups = groups,
        .group_count = json_object_array_length(names),
        .has_since = get(input, "since") != NULL,
        .has_until = get(input, "until") != NULL,
        .since_us = number_of(input, "since"),
        .until_us = number_of(input, "until"),
        .limit = number_of(input, "limit") > 0 ? number_of(input, "limit") : HR_ZERO};
    if (query.after != NULL)
        assert_ok(hr_change_cursor_parse(text_of(input, "cursor"), &cursor, &err));
    if (query.page_token != NULL)
        assert_ok(hr_page_token_parse(text_of(input, "page_token"), &token, &err));
    assert_true(query.group_count <= sizeof groups);
    for (size_t i = 0; i < query.group_count; i++)
        groups[i] = change_group_of_name(
            bytes_of_text(json_object_get_string(json_object_array_get_idx(names, i))));
}

static void requests(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    struct change_query decoded;
    struct json_object *vector;
    connect_quietly(mock);
    /* First, so that the mock would hear any of them that was sent. */
    EACH_VECTOR (vector, REFUSED("queries"), 7) {
        set_query(get(vector, "input"));
        assert_status(hr_changes_query_check(&query, &err), HR_INVALID_QUERY);
        assert_status_of(mock->err, call_changes(mock), HR_INVALID_QUERY);
        assert_int_equal(mock->err.code, 3);
    }
    EACH_VECTOR (vector, get(vectors, "requests"), 7) {
        set_query(get(vector, "input"));
        mock_begin(mock, call_changes);
        mock_hear_exactly(mock, IGGY_OP_READ, hex_of(vector, "request_hex"));
        assert_int_equal(mock->request.code, number_of(get(vectors, "constants"), "command_code"));
        mock_reply(mock, 41, (struct bytes){0});
        mock_expect(mock, HR_DENIED);

        struct buffer again = {0};
        assert_ok(change_query_decode(hex_of(vector, "request_hex"), &decoded, &err));
        change_query_encode(&decoded, &again);
        assert_encoded(&again, vector, "request_hex");
    }
    EACH_VECTOR (vector, REFUSED("requests"), 4)
        assert_status(change_query_decode(hex_of(vector, "hex"), &decoded, &err), HR_INVALID_QUERY);
}

static void cursors(void **state)
{
    (void)state;
    struct hr_error err;
    struct hr_change_cursor cursor, *entry = &cursor;
    struct json_object *expected;
    EACH_VECTOR (expected, get(vectors, "cursors"), 4) {
        assert_ok(hr_change_cursor_parse(text_of(expected, "text"), &cursor, &err));
        SAME(op);
        SAME(ordinal);
        assert_u128(expected, "log_id", cursor.log_id);
        assert_u128(expected, "checksum", cursor.checksum);
        struct hr_change_text text = hr_change_cursor_format(&cursor);
        assert_text(expected, "text", text.text);
        struct buffer again = {0};
        change_cursor_put(&again, &cursor);
        assert_encoded(&again, expected, "hex");
        text.text[62]++; /* a spare bit */
        assert_status(hr_change_cursor_parse(text.text, &cursor, &err), HR_INVALID_ARGUMENT);
    }
    EACH_VECTOR (expected, REFUSED("cursors"), 7)
        assert_status(hr_change_cursor_parse(text_of(expected, "text"), &cursor, &err),
                      HR_INVALID_ARGUMENT);
}

static void page_tokens(void **state)
{
    (void)state;
    struct hr_error err;
    struct hr_page_token token, *entry = &token;
    struct json_object *expected;
    EACH_VECTOR (expected, get(vectors, "page_tokens"), 9) {
        assert_ok(hr_page_token_parse(text_of(expected, "text"), &token, &err));
        SAME(required_head);
        SAME(groups_mask);
        assert_text(expected, "anchor", hr_change_cursor_format(&token.anchor).text);
        assert_text(expected, "group", hr_change_group_name(token.last_group));
        assert_true(bytes_equal((struct bytes){token.last_key, token.last_key_size},
                                hex_of(expected, "last_key_hex")));

        struct item_key key = page_token_key(&token);
        struct change_page page = {.has_token = true,
                                   .token = {.anchor = token.anchor,
                                             .required_head = token.required_head,
                                             .groups_mask = token.groups_mask}};
        page_token_set_key(&page.token, token.last_group, &key);
        assert_text(expected, "text", hr_page_token_format(&page.token).text);
        struct buffer reply = {0};
        change_page_encode(&page, &reply);
        assert_true(
            bytes_equal((struct bytes){reply.data + 39, reply.size - 39}, hex_of(expected, "hex")));
        buffer_free(&reply);
    }
    EACH_VECTOR (expected, REFUSED("page_tokens"), 6)
        assert_status(hr_page_token_parse(text_of(expected, "text"), &token, &err),
                      HR_INVALID_ARGUMENT);
}

static void constants(void **state)
{
    (void)state;
    size_t groups = 0, kinds = 0;
    for (uint8_t code = 1; code != 0; code++) {
        if (hr_change_kind_name(code) != NULL) {
            struct json_object *kind = get(CONSTANT("kinds"), hr_change_kind_name(code));
            assert_int_equal(number_of(kind, "code"), code);
            assert_text(kind, "group", hr_change_group_name(change_group_of_kind(code)));
            kinds++;
        }
        if (hr_change_group_name(code) == NULL)
            continue;
        struct json_object *group = get(CONSTANT("groups"), hr_change_group_name(code));
        struct json_object *parents = get(group, "parents");
        unsigned mask = change_group_bit(code);
        for (size_t i = 0; i < json_object_array_length(parents); i++)
            mask |= change_group_bit(change_group_of_name(
                bytes_of_text(json_object_get_string(json_object_array_get_idx(parents, i)))));
        assert_int_equal(change_groups_with_parents(change_group_bit(code)), mask);
        assert_int_equal(number_of(group, "code"), code);
        groups++;
    }
    assert_int_equal(kinds, member_count(CONSTANT("kinds")));
    assert_int_equal(groups, member_count(CONSTANT("groups")));
    assert_int_equal(CHANGES_LIMIT_DEFAULT, json_object_get_int(CONSTANT("default_limit")));
    assert_int_equal(CHANGES_LIMIT_MAX, json_object_get_int(CONSTANT("max_limit")));
}

int main(void)
{
    vectors = change_vectors_load();
    if (vectors == NULL)
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        MOCK_TEST(records_and_items), MOCK_TEST(large_values),   MOCK_TEST(responses),
        MOCK_TEST(requests),          cmocka_unit_test(cursors), cmocka_unit_test(page_tokens),
        cmocka_unit_test(constants),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hr_info_free(info);
    json_object_put(vectors);
    return failures;
}
