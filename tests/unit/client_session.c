/* Logging in, administration, and servers that are dead, slow or lying. */
#include "base/clock.h"
#include "client_mock.h"

static enum hr_status call_ping(struct mock *mock)
{
    return hr_ping(mock->client, &mock->err);
}

static void login_opens_the_session_that_requests_carry(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    struct bytes end = LITERAL("\3ann\12top secret\10\0\0\0headrace");
    assert_int_equal(load_u32(mock->body.data), IGGY_0_9);
    assert_memory_equal(mock->body.data + mock->body.size - end.size, end.data, end.size);
    assert_int_equal(mock->request.number, 0);
    assert_int_equal(mock->request.session, 0);
    uint64_t client = mock->request.client.low;
    assert_int_not_equal(client, 0);

    mock_begin(mock, call_ping);
    mock_hear_exactly(mock, IGGY_OP_READ, LITERAL(""));
    assert_int_equal(mock->request.code, IGGY_PING);
    assert_int_equal(mock->request.session, MOCK_SESSION);
    assert_int_equal(mock->request.client.low, client);
    mock_reply(mock, 0, LITERAL(""));
    mock_expect(mock, HR_OK);
}

static void a_refused_login_names_no_password(void **state)
{
    struct mock *mock = *state;
    mock->options.password = "other secret";
    mock_hear_login(mock);
    assert_non_null(memmem(mock->body.data, mock->body.size, "\3ann\14other secret", 17));
    uint8_t eviction[IGGY_HEADER_BYTES];
    iggy_eviction_encode(mock->request.client, IGGY_EVICT_BAD_CREDENTIALS, eviction);
    mock_write(mock, eviction, sizeof eviction);
    setsockopt(mock->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    mock_hang_up(mock);
    mock_expect(mock, HR_BAD_CREDENTIALS);
    assert_null(strstr(mock->err.message, "secret"));
    assert_null(mock->client);
}

static void a_dead_or_mute_server_fails_the_connect(void **state)
{
    struct mock *mock = *state;
    mock_begin(mock, call_connect);
    mock_expect(mock, HR_DISCONNECTED);
    assert_non_null(strstr(mock->err.message, "Connection refused"));
    assert_non_null(strstr(mock->err.message, strchr(mock->url, '@') + 1));

    assert_int_equal(listen(mock->listener, 4), 0);
    mock->options.connect_timeout_us = 20 * MILLISECOND_US;
    mock_begin(mock, call_connect);
    mock_expect(mock, HR_TIMEOUT);
}

static void a_reply_that_trickles_in_does_not_extend_the_timeout(void **state)
{
    struct mock *mock = *state;
    mock->options.request_timeout_us = 50 * MILLISECOND_US;
    mock_connect(mock);
    mock_begin(mock, call_ping);
    uint8_t header[IGGY_HEADER_BYTES];
    iggy_reply_header_encode(&(struct iggy_reply_header){.size = IGGY_FRAME_BYTES_MAX}, header);
    for (size_t size = sizeof header; send(mock->socket, header, size, MSG_NOSIGNAL) > 0; size = 1)
        usleep(1000);
    mock_expect(mock, HR_TIMEOUT);
}

static void lose_a_ping(struct mock *mock)
{
    mock_hear(mock, IGGY_OP_READ);
    mock_write(mock, "half", 4);
    mock_hang_up(mock);
}

static void a_read_is_repeated_once_on_a_new_connection(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    mock_begin(mock, call_ping);
    lose_a_ping(mock);
    mock_accept_login(mock);
    lose_a_ping(mock);
    mock_expect(mock, HR_DISCONNECTED);

    mock_begin(mock, call_ping);
    mock_accept_login(mock);
    mock_hear(mock, IGGY_OP_READ);
    mock_reply(mock, 0, LITERAL(""));
    mock_expect(mock, HR_OK);
}

static void without_reconnection_a_loss_fails_later_requests(void **state)
{
    struct mock *mock = *state;
    mock->options.no_reconnect = true;
    mock_connect(mock);
    mock_begin(mock, call_ping);
    lose_a_ping(mock);
    mock_expect(mock, HR_DISCONNECTED);
    assert_int_equal(hr_ping(mock->client, NULL), HR_NOT_CONNECTED);
}

static void lying_headers_end_the_connection(void **state)
{
    struct mock *mock = *state;
    static const struct iggy_reply_header lies[] = {
        {.size = 255, .number = 1, .operation = IGGY_OP_READ},
        {.size = IGGY_FRAME_BYTES_MAX + 1, .number = 1, .operation = IGGY_OP_READ},
        {.size = 256, .number = 2, .operation = IGGY_OP_READ},
        {.size = 256, .number = 1, .operation = IGGY_OP_SEND},
    };
    for (size_t i = 0; i <= ARRAY_LENGTH(lies); i++) {
        uint8_t header[IGGY_HEADER_BYTES] = "HTTP/1.1 400 Bad Request";
        if (i < ARRAY_LENGTH(lies))
            iggy_reply_header_encode(&lies[i], header);
        mock_connect(mock);
        mock_begin(mock, call_ping);
        mock_hear(mock, IGGY_OP_READ);
        mock_write(mock, header, sizeof header);
        mock_expect(mock, HR_MALFORMED);
        mock_reset(mock);
    }
}

static enum hr_status call_create_stream(struct mock *mock)
{
    uint32_t id = 0;
    enum hr_status status = hr_stream_create(mock->client, "s", NULL, &id, &mock->err);
    return status == HR_OK && id != 9 ? HR_NOT_FOUND : status;
}

static enum hr_status call_create_topic(struct mock *mock)
{
    struct hr_topic_options options = {
        .struct_size = sizeof options, .partition_count = 4, .durability = HR_DURABILITY_PERSISTED};
    return hr_topic_create(mock->client, hr_by_id(9), "t", &options, NULL, &mock->err);
}

static enum hr_status call_delete_topic(struct mock *mock)
{
    return hr_topic_delete(mock->client, hr_topic_by_name("s", "t"), &mock->err);
}

static enum hr_status call_delete_stream(struct mock *mock)
{
    return hr_stream_delete(mock->client, hr_by_name("s"), &mock->err);
}

static void administration_is_encoded_as_iggy_expects(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    mock_begin(mock, call_create_stream);
    mock_hear_exactly(mock, IGGY_OP_CREATE_STREAM, LITERAL("\1s"));
    mock_reply(mock, 0, LITERAL("\0\0\0\0\11\0\0\0the rest of the record"));
    mock_expect(mock, HR_OK);

    mock_begin(mock, call_create_topic);
    mock_hear_exactly(mock, IGGY_OP_CREATE_TOPIC,
                      LITERAL("\1\4\11\0\0\0\4\0\0\0\1t\2\12\0\0\0durability\2\11\0\0\0persisted"));
    mock->request.operation = 64; /* as Iggy's own server answers it */
    mock_reply(mock, 0, LITERAL("\0\0\0\0\0\0\0\0"));
    mock_expect(mock, HR_OK);

    mock_begin(mock, call_delete_topic);
    mock_hear_exactly(mock, IGGY_OP_DELETE_TOPIC, LITERAL("\2\1s\2\1t"));
    mock_reply(mock, 0, LITERAL("\0\0\0\0"));
    mock_expect(mock, HR_OK);

    mock_begin(mock, call_delete_stream);
    mock_hear_exactly(mock, IGGY_OP_DELETE_STREAM, LITERAL("\2\1s"));
    assert_int_equal(mock->request.number, 4);
    mock_reply(mock, 0, LITERAL("\0\0\0\0"));
    mock_expect(mock, HR_OK);
}

static void refusals_come_by_either_channel_and_keep_the_connection(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    mock_begin(mock, call_create_stream);
    mock_hear(mock, IGGY_OP_CREATE_STREAM);
    mock_reply(mock, 0, LITERAL("\1\0\0\0\0\0\0\0\xf4\3\0\0"));
    mock_expect(mock, HR_STREAM_EXISTS);
    assert_int_equal(mock->err.code, 1012);
    assert_string_equal(mock->err.message, "create stream 's': stream exists");

    mock_begin(mock, call_create_stream);
    mock_hear(mock, IGGY_OP_CREATE_STREAM);
    mock_reply(mock, 54321, LITERAL(""));
    mock_expect(mock, HR_SERVER_ERROR);
    assert_int_equal(mock->err.code, 54321);

    mock_begin(mock, call_create_stream);
    mock_hear(mock, IGGY_OP_CREATE_STREAM);
    mock_reply(mock, 0, LITERAL("\xff\xff\xff\xff\0\0\0\0\1\0\0\0"));
    mock_expect(mock, HR_MALFORMED);
}

static void a_passing_refusal_is_answered_with_the_same_request(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    mock_begin(mock, call_delete_stream);
    static const uint32_t statuses[] = {58, 57, 0};
    for (size_t i = 0; i < ARRAY_LENGTH(statuses); i++) {
        mock_hear_exactly(mock, IGGY_OP_DELETE_STREAM, LITERAL("\2\1s"));
        assert_int_equal(mock->request.number, 1);
        mock_reply(mock, statuses[i], statuses[i] == 0 ? LITERAL("\0\0\0\0") : LITERAL(""));
    }
    mock_expect(mock, HR_OK);
}

static void bad_arguments_are_refused_before_anything_is_sent(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock_connect(mock);
    struct hr_client *client = mock->client;
    assert_status(hr_ping(NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_stream_create(client, "\xff", NULL, NULL, &err), HR_INVALID_ARGUMENT);
    assert_status(hr_stream_delete(client, hr_by_name(NULL), &err), HR_INVALID_ARGUMENT);
    struct hr_topic_options unsized = {.partition_count = 2};
    assert_status(hr_topic_create(client, hr_by_id(0), "t", &unsized, NULL, &err),
                  HR_INVALID_ARGUMENT);
    struct {
        struct hr_topic_options known;
        uint64_t added;
    } newer = {{.struct_size = sizeof newer}, 1};
    assert_status(hr_topic_create(client, hr_by_id(0), "t", &newer.known, NULL, &err),
                  HR_UNSUPPORTED);
    assert_int_equal(recv(mock->socket, &(char){0}, 1, MSG_DONTWAIT), -1);
}

static void clients_share_a_runtime_that_outlives_its_handle(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    struct mock other;
    mock_open(&other);
    assert_ok(hr_runtime_create(&mock->options.runtime, &err));
    other.options.runtime = mock->options.runtime;
    other.options.struct_size = offsetof(struct hr_client_options, username); /* an older caller */
    other.options.username = "";
    mock_connect(mock);
    mock_connect(&other);
    hr_runtime_release(mock->options.runtime);
    mock_close(&other);

    mock_begin(mock, call_ping);
    mock_hear(mock, IGGY_OP_READ);
    mock_reply(mock, 0, LITERAL(""));
    mock_expect(mock, HR_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOCK_TEST(login_opens_the_session_that_requests_carry),
        MOCK_TEST(a_refused_login_names_no_password),
        MOCK_TEST(a_dead_or_mute_server_fails_the_connect),
        MOCK_TEST(a_reply_that_trickles_in_does_not_extend_the_timeout),
        MOCK_TEST(a_read_is_repeated_once_on_a_new_connection),
        MOCK_TEST(without_reconnection_a_loss_fails_later_requests),
        MOCK_TEST(lying_headers_end_the_connection),
        MOCK_TEST(administration_is_encoded_as_iggy_expects),
        MOCK_TEST(refusals_come_by_either_channel_and_keep_the_connection),
        MOCK_TEST(a_passing_refusal_is_answered_with_the_same_request),
        MOCK_TEST(bad_arguments_are_refused_before_anything_is_sent),
        MOCK_TEST(clients_share_a_runtime_that_outlives_its_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
