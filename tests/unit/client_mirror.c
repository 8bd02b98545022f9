/* The mirror against a server that is played by hand. */
#include "unit/client_mock.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "model/change_pages.h"
#include "wire/iggy/extensions.h"

static struct hr_mirror *mirror;
static const struct hr_mirror_event_info *event;
static struct change_page page; /* the next answer */
static struct buffer entries;

static enum hr_status call_next(struct mock *mock)
{
    hr_info_free(event);
    event = NULL;
    return hr_mirror_next(mirror, HR_UNLIMITED, &event, &mock->err);
}

static int set_up(void **state)
{
    struct hr_error err;
    mock_set_up(state);
    struct mock *mock = *state;
    mock_connect(mock);
    assert_ok(hr_mirror_create(mock->client, NULL, &mirror, &err));
    page = (struct change_page){.next = {.log_id.low = 7, .op = 1}};
    return 0;
}

static int tear_down(void **state)
{
    assert_int_equal(hr_mirror_free(mirror), HR_OK);
    hr_info_free(event);
    mirror = NULL;
    event = NULL;
    buffer_free(&entries);
    return mock_tear_down(state);
}

/* Adds an entry about a stream to the next answer: an item, or else a record of this operation. */
static void add(uint8_t kind, uint64_t op, uint64_t time, struct change_body body)
{
    struct buffer encoded = {0};
    body.name = body.name.size > 0 ? body.name : bytes_of_text("s");
    change_body_encode(HR_CHANGES_STREAMS, kind, &body, &encoded);
    struct change entry = {.op = op,
                           .ordinal = op == page.next.op ? page.next.ordinal + 1 : 0,
                           .timestamp = time,
                           .group = HR_CHANGES_STREAMS,
                           .kind = kind,
                           .encoded_body = buffer_bytes(&encoded)};
    (kind == CHANGE_ITEM ? change_put_item : change_put_record)(&entries, &entry);
    buffer_free(&encoded);
    page.count++;
    if (kind != CHANGE_ITEM)
        page.next = (struct hr_change_cursor){page.next.log_id, op, {0, 0}, entry.ordinal};
}

static void add_stream(uint64_t op, uint64_t time, uint32_t id)
{
    add(HR_CHANGE_STREAM_CREATED, op, time, (struct change_body){.stream_id = id});
}

/* Returns the operation that it asks to go on after. */
static uint64_t hear(struct mock *mock, enum hr_changes_start start, bool waits)
{
    struct hr_error err;
    struct change_query query;
    mock_hear(mock, IGGY_OP_READ);
    assert_int_equal(mock->request.code, EXTENSION_AWAIT_CHANGES);
    struct reader r = reader_of(buffer_bytes(&mock->body));
    assert_int_equal(reader_u64(&r) > 0, waits);
    assert_ok(change_query_decode(reader_rest(&r), &query, &err));
    assert_int_equal(query.start, start);
    page.phase = start == HR_CHANGES_CURRENT ? HR_PHASE_CURRENT : HR_PHASE_CHANGES;
    return query.cursor.op;
}

static void answer(struct mock *mock, enum hr_changes_status status, bool has_more)
{
    struct buffer reply = {0};
    page.status = status;
    page.has_more = has_more;
    page.has_next = status <= HR_CHANGES_BEHIND;
    page.entries = buffer_bytes(&entries);
    change_page_encode(&page, &reply);
    mock_reply(mock, 0, buffer_bytes(&reply));
    buffer_free(&reply);
    entries.size = page.count = 0;
}

/* To a view of the stream 0. */
static void finish_rebuild(struct mock *mock)
{
    hear(mock, HR_CHANGES_CURRENT, false);
    add(CHANGE_ITEM, 0, 0, (struct change_body){.options = LITERAL("\2\1\0\0\0k\2\1\0\0\0v")});
    answer(mock, HR_CHANGES_OK, false);
    assert_int_equal(hear(mock, HR_CHANGES_AFTER, false), page.next.op);
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_OK);
    assert_true(event->is_rebuilt && event->records == NULL);
}

static void begin_following(struct mock *mock)
{
    mock_begin(mock, call_next);
    finish_rebuild(mock);
    mock_begin(mock, call_next);
    hear(mock, HR_CHANGES_AFTER, true);
}

/* `streams` has a bit for each id. */
static void assert_view(unsigned streams, uint64_t op)
{
    struct hr_error err;
    const struct hr_mirror_view_info *view = NULL;
    assert_ok(hr_mirror_view(mirror, NULL, 0, &view, &err));
    unsigned found = 0;
    for (const struct hr_metadata *item = view->items; item != NULL; item = item->next)
        found |= 1U << item->stream_id;
    assert_int_equal(found, streams);
    assert_int_equal(view->cursor.op, op);
    hr_info_free(view);
}

static void what_committed_together_is_shown_together(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    add_stream(2, 20, 1);
    add_stream(3, 30, 2);
    add_stream(4, 30, 3);
    answer(mock, HR_CHANGES_OK, true);
    mock_expect(mock, HR_OK);
    assert_true(event->records->op == 2 && event->records->next == NULL);
    assert_view(0x3, 2);

    mock_begin(mock, call_next);
    assert_int_equal(hear(mock, HR_CHANGES_AFTER, true), 4);
    add_stream(4, 30, 4);
    answer(mock, HR_CHANGES_OK, true);
    hear(mock, HR_CHANGES_AFTER, true);
    assert_view(0x3, 2);
    page.next.op = 5; /* of another group */
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_OK);
    assert_int_equal(event->records->next->next->stream_id, 4);
    assert_view(0x1f, 5);
}

static void it_stops_for_good_before_an_unknown_kind(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    add_stream(2, 20, 1);
    add_stream(3, 30, 2);
    add(9, 3, 30, (struct change_body){0});
    add_stream(4, 40, 3);
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_OK);
    for (int i = 0; i < 2; i++) {
        assert_status_of(mock->err, call_next(mock), HR_UNSUPPORTED);
        assert_non_null(strstr(mock->err.message, "kind 9 in group 1"));
        assert_view(0x3, 2);
    }
}

static void an_unknown_item_leaves_it_without_a_view(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    const struct hr_mirror_view_info *view = NULL;
    mock_begin(mock, call_next);
    hear(mock, HR_CHANGES_CURRENT, false);
    change_put_item(&entries, &(struct change){.group = 200});
    page.count++;
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_UNSUPPORTED);
    assert_status(hr_mirror_view(mirror, NULL, 0, &view, &err), HR_NOT_FOUND);
}

static void it_waits_when_ahead_and_keeps_its_view_until_a_rebuild_is_whole(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    answer(mock, HR_CHANGES_BEHIND, false);
    assert_int_equal(hear(mock, HR_CHANGES_AFTER, true), 1);
    answer(mock, HR_CHANGES_RESET, false);

    hear(mock, HR_CHANGES_CURRENT, false);
    add(CHANGE_ITEM, 0, 0, (struct change_body){.stream_id = 5});
    page.head_op = 9;
    answer(mock, HR_CHANGES_OK, false);
    hear(mock, HR_CHANGES_AFTER, false);
    page.head_op = 8;
    answer(mock, HR_CHANGES_OK, false);
    hear(mock, HR_CHANGES_AFTER, false);
    assert_view(0x1, 1);
    answer(mock, HR_CHANGES_EXPIRED, false);
    page.next.op = 8;
    finish_rebuild(mock);
    assert_view(0x1, 8);
}

static void unreadable_options_keep_their_values(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    const struct hr_metadata *item = NULL;
    begin_following(mock);
    add(HR_CHANGE_STREAM_UPDATED, 2, 20,
        (struct change_body){.name = bytes_of_text("new"), .options_unreadable = true});
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_OK);
    assert_ok(hr_mirror_get(mirror, HR_CHANGES_STREAMS, (uint64_t[]){0}, 1, NULL, &item, &err));
    assert_string_equal(item->name, "new");
    assert_int_equal(item->options.size, 12);
    hr_info_free(item);
    assert_status(hr_mirror_get(mirror, HR_CHANGES_STREAMS, (uint64_t[]){1}, 1, NULL, &item, &err),
                  HR_NOT_FOUND);
    assert_status(hr_mirror_get(mirror, HR_CHANGES_TOPICS, (uint64_t[]){0}, 1, NULL, &item, &err),
                  HR_INVALID_ARGUMENT);
}

static void an_interrupt_or_a_timeout_leaves_the_question_open(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    begin_following(mock);
    hr_mirror_interrupt(mirror);
    mock_expect(mock, HR_CANCELLED);
    assert_status(hr_mirror_next(mirror, 0, &event, &err), HR_NO_MESSAGE);
    assert_status(hr_mirror_next(mirror, MILLISECOND_US, &event, &err), HR_NO_MESSAGE);
    hr_mirror_interrupt(mirror);
    assert_status(hr_mirror_next(mirror, HR_UNLIMITED, &event, &err), HR_CANCELLED);
    add_stream(2, 20, 1);
    answer(mock, HR_CHANGES_OK, false);
    assert_status_of(mock->err, call_next(mock), HR_OK);
    assert_view(0x3, 2);
}

static void it_goes_on_after_a_refusal_and_a_lost_connection(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    mock_reply(mock, 41, (struct bytes){0});
    mock_expect(mock, HR_DENIED);
    mock_begin(mock, call_next);
    for (int i = 0; i < 3; i++) {
        hear(mock, HR_CHANGES_AFTER, true);
        mock_hang_up(mock);
        mock_accept_login(mock);
    }
    assert_int_equal(hear(mock, HR_CHANGES_AFTER, true), 1);
    add_stream(2, 20, 1);
    answer(mock, HR_CHANGES_OK, false);
    mock_expect(mock, HR_OK);
    assert_view(0x3, 2);
}

static void freeing_it_ends_the_servers_wait(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    struct iggy_request_header waiting = mock->request;
    hr_mirror_interrupt(mirror);
    mock_expect(mock, HR_CANCELLED);
    assert_int_equal(hr_mirror_free(mirror), HR_OK);
    mirror = NULL;
    mock_hear(mock, IGGY_OP_READ);
    assert_int_equal(mock->request.code, EXTENSION_CANCEL);
    assert_int_equal(load_u64(mock->body.data), waiting.number);
    mock->request = waiting;
    answer(mock, HR_CHANGES_OK, false);
}

static void it_outlives_its_client(void **state)
{
    struct mock *mock = *state;
    begin_following(mock);
    assert_int_equal(hr_client_close(mock->client), HR_OK);
    mock->client = NULL;
    mock_expect(mock, HR_NOT_CONNECTED);
    assert_view(0x1, 1);
}

static enum hr_status load(struct mock *mock, struct hr_mirror_options options)
{
    assert_int_equal(hr_mirror_free(mirror), HR_OK);
    mirror = NULL;
    options.struct_size = sizeof options;
    return hr_mirror_create(mock->client, &options, &mirror, &mock->err);
}

static void a_saved_state_is_taken_whole_or_not_at_all(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    void *data = NULL;
    size_t size = 0;
    assert_status(hr_mirror_save(mirror, &data, &size, &err), HR_NOT_FOUND);
    mock_begin(mock, call_next);
    finish_rebuild(mock);
    assert_ok(hr_mirror_save(mirror, &data, &size, &err));
    uint8_t *saved = data;
    assert_memory_equal(saved + 8, "HRMIRROR\1\0\0\0\xff\7", 14);
    assert_memory_equal(saved + 65, "\1\x2b\0\0\0", 5);
    struct hr_mirror_options options = {.saved = saved, .saved_size = size};
    for (size_t at = 0; at < size; at++) {
        assert_int_equal(load(mock, (struct hr_mirror_options){.saved = saved, .saved_size = at}),
                         HR_DAMAGED);
        saved[at] ^= 1;
        assert_int_equal(load(mock, options), HR_DAMAGED);
        saved[at] ^= 1;
    }
    assert_int_equal(load(mock, options), HR_OK);
    assert_view(0x1, 1);

    options.groups = (uint8_t[]){HR_CHANGES_STREAMS};
    options.group_count = 1;
    assert_int_equal(load(mock, options), HR_OK);
    mock_begin(mock, call_next);
    finish_rebuild(mock);

    saved[16] = 2;
    store_u64(saved, checksum(saved + 8, size - 8));
    assert_int_equal(load(mock, options), HR_UNSUPPORTED);
    free(saved);
}

static void a_file_is_private_and_may_be_missing(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    char directory[] = P_tmpdir "/headrace-test-XXXXXX";
    char path[sizeof directory + 8];
    (void)snprintf(path, sizeof path, "%s/mirror", mkdtemp(directory));
    struct hr_mirror_options options = {.saved_file = path};
    assert_int_equal(load(mock, options), HR_OK);
    mock_begin(mock, call_next);
    finish_rebuild(mock);
    for (int i = 0; i < 2; i++)
        assert_ok(hr_mirror_save_file(mirror, path, &err));
    assert_int_not_equal(hr_mirror_save_file(mirror, directory, &err), HR_OK);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & 0077, 0);

    assert_int_equal(load(mock, options), HR_OK);
    assert_status(hr_mirror_next(mirror, 0, &event, &err), HR_NO_MESSAGE);
    assert_int_equal(hear(mock, HR_CHANGES_AFTER, true), 1);
    assert_int_equal(truncate(path, file.st_size - 1), 0);
    assert_int_equal(load(mock, options), HR_DAMAGED);
    assert_string_prefix(mock->err.message, path);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(directory), 0);
}

#define MIRROR_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MIRROR_TEST(what_committed_together_is_shown_together),
        MIRROR_TEST(it_stops_for_good_before_an_unknown_kind),
        MIRROR_TEST(an_unknown_item_leaves_it_without_a_view),
        MIRROR_TEST(it_waits_when_ahead_and_keeps_its_view_until_a_rebuild_is_whole),
        MIRROR_TEST(unreadable_options_keep_their_values),
        MIRROR_TEST(an_interrupt_or_a_timeout_leaves_the_question_open),
        MIRROR_TEST(it_goes_on_after_a_refusal_and_a_lost_connection),
        MIRROR_TEST(freeing_it_ends_the_servers_wait),
        MIRROR_TEST(it_outlives_its_client),
        MIRROR_TEST(a_saved_state_is_taken_whole_or_not_at_all),
        MIRROR_TEST(a_file_is_private_and_may_be_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
