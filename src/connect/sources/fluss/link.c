#include "connect/sources/fluss/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/big_endian.h"
#include "base/clock.h"
#include "net/address.h"

enum { STOP_CHECK_MS = 100 };

/* A server that trickles is given up on too, after this many times `poll_timeout`. */
enum { TIMEOUTS_PER_TRANSFER = 60 };

static enum hr_status await(const struct fluss_link *link, short event, struct hr_error *err)
{
    uint64_t timeout_us = link->wire->settings->poll_timeout_us;
    uint64_t deadline_us = clock_steady_us() + timeout_us;
    struct pollfd watch = {.fd = link->fd, .events = event};
    while (poll(&watch, 1, STOP_CHECK_MS) <= 0) {
        if (connector_is_stopping(link->wire->connector))
            return error_set(err, HR_CANCELLED, "the connector is stopping");
        if (clock_steady_us() >= deadline_us)
            return error_set(err, HR_TIMEOUT, "no answer within the %llu ms of poll_timeout",
                             (unsigned long long)(timeout_us / MILLISECOND_US));
    }
    return HR_OK;
}

static enum hr_status lost(int errnum, struct hr_error *err)
{
    char text[128];
    return error_set(err, HR_DISCONNECTED, "%s", strerror_r(errnum, text, sizeof text));
}

static enum hr_status transfer(const struct fluss_link *link, short direction, uint8_t *data,
                               size_t size, struct hr_error *err)
{
    uint64_t deadline_us =
        clock_steady_us() + TIMEOUTS_PER_TRANSFER * link->wire->settings->poll_timeout_us;
    enum hr_status status = HR_OK;
    for (size_t done = 0; status == HR_OK && done < size;) {
        ssize_t moved = direction == POLLIN
                            ? recv(link->fd, data + done, size - done, 0)
                            : send(link->fd, data + done, size - done, MSG_NOSIGNAL);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0)
            status = error_set(err, HR_DISCONNECTED, "the connection was closed%s",
                               done > 0 ? " in the middle of a reply" : "");
        else if (errno != EAGAIN && errno != EINTR)
            status = lost(errno, err);
        else if (connector_is_stopping(link->wire->connector))
            status = error_set(err, HR_CANCELLED, "the connector is stopping");
        else if (clock_steady_us() >= deadline_us)
            status = error_set(err, HR_TIMEOUT, "the connection is too slow");
        else
            status = await(link, direction, err);
    }
    return status;
}

void fluss_link_close(struct fluss_link *link)
{
    if (link->is_open)
        close(link->fd);
    link->is_open = false;
}

static enum hr_status give_up(struct fluss_link *link, enum hr_status status, struct hr_error *err)
{
    fluss_link_close(link);
    error_prefix(err, "Fluss at %s", link->address);
    return status;
}

enum hr_status fluss_link_send(struct fluss_link *link, enum fluss_call call,
                               const ProtobufCMessage *request, struct hr_error *err)
{
    link->call = call;
    link->request_id = (link->request_id + 1) & INT32_MAX;
    struct buffer frame = {0};
    fluss_request_encode(&frame, call, link->request_id, request);
    enum hr_status status =
        frame.failed ? error_no_memory(err) : transfer(link, POLLOUT, frame.data, frame.size, err);
    if (call == FLUSS_CALL_LOGIN && frame.data != NULL)
        explicit_bzero(frame.data, frame.size);
    buffer_free(&frame);
    return status == HR_OK ? HR_OK : give_up(link, status, err);
}

static enum hr_status read_frame(const struct fluss_link *link, struct buffer *frame,
                                 struct hr_error *err)
{
    uint8_t length[4];
    enum hr_status status = transfer(link, POLLIN, length, sizeof length, err);
    if (status != HR_OK)
        return status;
    uint32_t size = (uint32_t)load_be(length, sizeof length);
    if (size > link->wire->settings->max_batch_size + FLUSS_FETCH_SIZE)
        return error_set(err, HR_TOO_LARGE, "a reply of %u bytes is too large for max_batch_size",
                         size);
    frame->size = 0;
    uint8_t *room = buffer_extend(frame, size);
    if (room != NULL)
        return transfer(link, POLLIN, room, size, err);
    buffer_free(frame);
    return error_no_memory(err);
}

enum hr_status fluss_link_receive(struct fluss_link *link, void **out, struct hr_error *err)
{
    struct buffer *frame = &link->wire->frame;
    enum hr_status status = read_frame(link, frame, err);
    if (status != HR_OK)
        return give_up(link, status, err);
    status = fluss_reply_parse(buffer_bytes(frame), link->call, link->request_id, out, err);
    /* Fluss's own advice names the keys of its Java client. */
    if (status == HR_BAD_CREDENTIALS && link->wire->settings->sasl_username == NULL)
        error_format(err, status, "Fluss at %s wants a login: set sasl_username and sasl_password",
                     link->address);
    if (frame->capacity > 4 * (size_t)FLUSS_FETCH_SIZE)
        buffer_free(frame);
    return status == HR_MALFORMED ? give_up(link, status, err) : status;
}

enum hr_status fluss_link_call(struct fluss_link *link, enum fluss_call call,
                               const ProtobufCMessage *request, void **out, struct hr_error *err)
{
    enum hr_status status = fluss_link_send(link, call, request, err);
    return status == HR_OK ? fluss_link_receive(link, out, err) : status;
}

static enum hr_status connect_to(struct fluss_link *link, const struct address *address,
                                 struct hr_error *err)
{
    link->fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->fd < 0)
        return lost(errno, err);
    link->is_open = true;
    int on = 1, fault = 0;
    (void)setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(link->fd, (const struct sockaddr *)&address->storage, address->size) != 0 &&
        errno != EINPROGRESS)
        return lost(errno, err);
    enum hr_status status = await(link, POLLOUT, err);
    socklen_t size = sizeof fault;
    if (status == HR_OK && getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &fault, &size) != 0)
        fault = errno;
    return fault != 0 ? lost(fault, err) : status;
}

static enum hr_status dial(struct fluss_link *link, struct hr_error *err)
{
    struct address_list addresses;
    struct hr_error cause;
    /* Whatever its status, a name that is unknown now may be known later. */
    if (address_resolve_all(link->address, &addresses, &cause) != HR_OK)
        return error_set(err, HR_DISCONNECTED, "%s", cause.message);
    enum hr_status status = HR_DISCONNECTED;
    for (size_t i = 0; status != HR_OK && i < addresses.count; i++) {
        fluss_link_close(link);
        status = connect_to(link, &addresses.items[i], err);
    }
    return status;
}

static enum hr_status greet(struct fluss_link *link, struct hr_error *err)
{
    Pb__VersionsRequest request = PB__VERSIONS_REQUEST__INIT;
    request.client_name = "headrace";
    request.client_version = HEADRACE_VERSION;
    void *unpacked;
    enum hr_status status =
        fluss_link_call(link, FLUSS_CALL_VERSIONS, &request.base, &unpacked, err);
    if (status != HR_OK)
        return status;
    const Pb__VersionsReply *reply = unpacked;
    for (size_t i = 0; i < reply->n_calls; i++) {
        if (reply->calls[i]->key == FLUSS_CALL_FETCH && reply->calls[i]->min > 0)
            status = error_set(err, HR_UNSUPPORTED,
                               "Fluss at %s is too new: it has dropped version 0 of FetchLog",
                               link->address);
    }
    arena_free(reply);
    return status;
}

static enum hr_status log_in(struct fluss_link *link, struct hr_error *err)
{
    const struct fluss_settings *settings = link->wire->settings;
    size_t user = strlen(settings->sasl_username), password = strlen(settings->sasl_password);
    struct buffer token = {0};
    if (!buffer_reserve(&token, user + password + 2))
        return error_no_memory(err);
    buffer_put_u8(&token, 0);
    buffer_put(&token, settings->sasl_username, user + 1);
    buffer_put(&token, settings->sasl_password, password);
    Pb__LoginRequest request = PB__LOGIN_REQUEST__INIT;
    request.mechanism = "PLAIN";
    request.token = (ProtobufCBinaryData){token.size, token.data};
    void *reply = NULL;
    enum hr_status status = fluss_link_call(link, FLUSS_CALL_LOGIN, &request.base, &reply, err);
    arena_free(reply);
    explicit_bzero(token.data, token.size);
    buffer_free(&token);
    if (status != HR_OK)
        error_prefix(err, "log in as \"%s\"", settings->sasl_username);
    return status;
}

enum hr_status fluss_link_open(struct fluss_link *link, struct fluss_wire *wire,
                               struct bytes address, struct hr_error *err)
{
    fluss_link_close(link);
    link->wire = wire;
    link->serial = ++wire->links_opened;
    (void)snprintf(link->address, sizeof link->address, "%.*s", BYTES_TEXT(address));
    enum hr_status status = dial(link, err);
    if (status != HR_OK)
        return give_up(link, status, err);
    status = greet(link, err);
    if (status == HR_OK && wire->settings->sasl_username != NULL)
        status = log_in(link, err);
    if (status != HR_OK)
        fluss_link_close(link);
    return status;
}
