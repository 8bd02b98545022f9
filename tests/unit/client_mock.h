/* A server that the test's own thread plays by hand, while the client's blocking calls run on
 * another. */
#pragma once

#include <headrace/headrace.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "net/address.h"
#include "rig/check.h"
#include "wire/iggy/frame.h"

enum { MOCK_SESSION = 77 };

/* A string literal as bytes, without its terminator. */
#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

struct mock {
    int listener, socket;
    char url[96];
    struct hr_client_options options;
    struct hr_client *client;

    struct iggy_request_header request; /* the last one heard */
    struct buffer body;

    enum hr_status (*call)(struct mock *mock);
    pthread_t thread;
    enum hr_status status;
    struct hr_error err;
};

/* Until listen() is called, connections are refused. */
static inline void mock_open(struct mock *mock)
{
    struct hr_error err;
    struct address address;
    struct sockaddr *name = (struct sockaddr *)&address.storage;
    assert_ok(address_resolve("127.0.0.1:0", &address, &err));
    *mock = (struct mock){.listener = socket(AF_INET, SOCK_STREAM, 0),
                          .socket = -1,
                          .options.struct_size = sizeof mock->options};
    mock->options.heartbeat_interval_us =
        HR_UNLIMITED; /* a ping would break a slow test's script */
    assert_int_equal(bind(mock->listener, name, address.size), 0);
    assert_int_equal(getsockname(mock->listener, name, &address.size), 0);
    (void)snprintf(mock->url, sizeof mock->url, "iggy://ann:top%%20secret@%s",
                   address_format(&address).text);
}

static inline void mock_hang_up(struct mock *mock)
{
    if (mock->socket >= 0)
        close(mock->socket);
    mock->socket = -1;
}

/* Ends the client and its connection, and leaves the mock ready for another. */
static inline void mock_reset(struct mock *mock)
{
    assert_int_equal(hr_client_close(mock->client), HR_OK);
    mock->client = NULL;
    mock_hang_up(mock);
}

static inline void mock_close(struct mock *mock)
{
    mock_reset(mock);
    close(mock->listener);
    buffer_free(&mock->body);
}

static inline void *mock_run_call(void *argument)
{
    struct mock *mock = argument;
    mock->status = mock->call(mock);
    return NULL;
}

static inline void mock_begin(struct mock *mock, enum hr_status (*call)(struct mock *mock))
{
    mock->call = call;
    assert_int_equal(pthread_create(&mock->thread, NULL, mock_run_call, mock), 0);
}

static inline void mock_expect(struct mock *mock, enum hr_status status)
{
    pthread_join(mock->thread, NULL);
    struct hr_error err = mock->err;
    assert_status(mock->status, status);
}

static inline void mock_read(struct mock *mock, uint8_t *out, size_t size)
{
    if (size > 0)
        assert_int_equal(recv(mock->socket, out, size, MSG_WAITALL), size);
}

static inline void mock_write(struct mock *mock, const void *data, size_t size)
{
    if (size > 0)
        assert_int_equal(send(mock->socket, data, size, MSG_NOSIGNAL), size);
}

static inline void mock_hear_header(struct mock *mock, enum iggy_operation operation)
{
    uint8_t header[IGGY_HEADER_BYTES];
    mock_read(mock, header, sizeof header);
    mock->request = iggy_request_header_decode(header);
    assert_int_equal(iggy_frame_kind(header), IGGY_FRAME_REQUEST);
    assert_int_equal(mock->request.operation, operation);
}

static inline void mock_hear(struct mock *mock, enum iggy_operation operation)
{
    mock_hear_header(mock, operation);
    size_t size = mock->request.size - IGGY_HEADER_BYTES;
    mock->body.size = 0;
    mock_read(mock, buffer_extend(&mock->body, size), size);
}

static inline void mock_hear_exactly(struct mock *mock, enum iggy_operation operation,
                                     struct bytes body)
{
    mock_hear(mock, operation);
    assert_int_equal(mock->body.size, body.size);
    assert_memory_equal(mock->body.data, body.data, body.size);
}

/* Answers `mock->request`. */
static inline void mock_reply(struct mock *mock, uint32_t status, struct bytes body)
{
    struct iggy_reply_header header = {.size = (uint32_t)(IGGY_HEADER_BYTES + body.size),
                                       .number = mock->request.number,
                                       .operation = mock->request.operation,
                                       .status = status};
    struct buffer frame = {0};
    iggy_reply_header_encode(&header, buffer_extend(&frame, IGGY_HEADER_BYTES));
    buffer_put(&frame, body.data, body.size);
    mock_write(mock, frame.data, frame.size);
    buffer_free(&frame);
}

static inline enum hr_status call_connect(struct mock *mock)
{
    return hr_client_connect(mock->url, &mock->options, &mock->client, &mock->err);
}

static inline void mock_hear_login(struct mock *mock)
{
    assert_int_equal(listen(mock->listener, 4), 0);
    mock_begin(mock, call_connect);
    mock->socket = accept(mock->listener, NULL, NULL);
    mock_hear(mock, IGGY_OP_LOGIN);
}

static inline void mock_welcome(struct mock *mock)
{
    mock_reply(mock, 0, LITERAL("\0\0\0\0\0\0\0\0\x4d\0\0\0\0\0\0\0\0\x2c\0\0\1v"));
}

static inline void mock_connect(struct mock *mock)
{
    mock_hear_login(mock);
    mock_welcome(mock);
    mock_expect(mock, HR_OK);
}

/* Of a client that reconnects. */
static inline void mock_accept_login(struct mock *mock)
{
    mock->socket = accept(mock->listener, NULL, NULL);
    mock_hear(mock, IGGY_OP_LOGIN);
    mock_welcome(mock);
}

static inline int mock_set_up(void **state)
{
    *state = test_malloc(sizeof(struct mock));
    mock_open(*state);
    return 0;
}

static inline int mock_tear_down(void **state)
{
    mock_close(*state);
    test_free(*state);
    return 0;
}

#define MOCK_TEST(name) cmocka_unit_test_setup_teardown(name, mock_set_up, mock_tear_down)
