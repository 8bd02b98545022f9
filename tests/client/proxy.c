#include "client/proxy.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "rig/check.h"
#include "rig/dice.h"
#include "wire/iggy/codes.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/frame.h"

enum { LINKS_MAX = 32, PENDING_MAX = 2048, READ_BYTES = 256 * 1024 };

/* One socket, with what has been read from it and what is to be written to it. */
struct side {
    int socket; /* or -1 */
    struct buffer in, out;
    size_t written;
};

struct pending {
    uint64_t number;
    enum proxy_kind kind;
    enum proxy_fault fault;
};

struct link {
    bool is_used, is_cut, is_held, is_stalled;
    struct side client, server;
    struct buffer held;
    struct pending pending[PENDING_MAX];
    size_t pending_count;
};

struct proxy {
    int listener, bell;
    uint16_t port, server_port;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest; the thread has it but while it sleeps */
    bool is_closing, is_down, poses_as_iggy;
    enum proxy_kind held_kind, spoiled_kind, random_kind;
    enum proxy_fault fault;
    uint64_t faults_left;
    uint32_t random_n;
    struct dice dice;
    struct proxy_counts counts;
    uint64_t open_sends;
    struct link links[LINKS_MAX];
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* Requests. */

static enum proxy_kind kind_of(const struct iggy_request_header *header)
{
    if (header->operation == IGGY_OP_LOGIN)
        return PROXY_LOGIN;
    if (header->operation == IGGY_OP_SEND || header->code == EXTENSION_PRODUCE)
        return PROXY_SEND;
    if (header->operation == IGGY_OP_STORE_OFFSET)
        return PROXY_STORE;
    if (header->code == IGGY_POLL || header->code == EXTENSION_FETCH)
        return PROXY_POLL;
    return header->code == IGGY_PING ? PROXY_PING : PROXY_OTHER;
}

static enum proxy_fault choose_fault(struct proxy *proxy, enum proxy_kind kind)
{
    if (kind == proxy->spoiled_kind && proxy->faults_left > 0) {
        proxy->faults_left--;
        return proxy->fault;
    }
    if (kind == proxy->random_kind && proxy->random_n > 0 &&
        dice_one_in(&proxy->dice, proxy->random_n))
        return dice_one_in(&proxy->dice, 3) ? PROXY_LOSE_REQUEST : PROXY_LOSE_REPLY;
    return PROXY_NO_FAULT;
}

static void deny(struct link *link, const struct iggy_request_header *request)
{
    uint8_t reply[IGGY_HEADER_BYTES];
    iggy_reply_header_encode(&(struct iggy_reply_header){.size = sizeof reply,
                                                         .client = request->client,
                                                         .number = request->number,
                                                         .operation = request->operation,
                                                         .status = iggy_code_of_status(HR_DENIED)},
                             reply);
    buffer_put(&link->client.out, reply, sizeof reply);
}

static void pass_request(struct proxy *proxy, struct link *link, uint8_t *frame)
{
    struct iggy_request_header header = iggy_request_header_decode(frame);
    enum proxy_kind kind = kind_of(&header);
    enum proxy_fault fault = choose_fault(proxy, kind);
    struct proxy_counts *counts = &proxy->counts;
    counts->requests[kind]++;
    counts->all_requests++;
    counts->extension_requests += header.code >= EXTENSION_ROUTE;
    counts->faults += fault != PROXY_NO_FAULT;
    link->is_cut |= fault == PROXY_LOSE_REQUEST || link->pending_count == PENDING_MAX;
    if (fault == PROXY_DENY)
        deny(link, &header);
    if (fault == PROXY_DENY || link->is_cut)
        return;
    if (kind == PROXY_SEND) {
        proxy->open_sends++;
        counts->most_sends = MAX(counts->most_sends, proxy->open_sends);
    }
    if (kind == PROXY_LOGIN && proxy->poses_as_iggy) {
        header.size -= (uint32_t)strlen(EXTENSIONS_CONTEXT);
        store_u32(frame + header.size - sizeof(uint32_t), 0);
        iggy_request_header_encode(&header, frame);
    }
    if (fault == PROXY_STRAND) {
        close(link->client.socket);
        link->client.socket = -1;
    }
    link->pending[link->pending_count++] = (struct pending){header.number, kind, fault};
    link->is_held |= kind == proxy->held_kind || fault == PROXY_STRAND;
    buffer_put(link->is_held ? &link->held : &link->server.out, frame, header.size);
}

/* Replies. */

static enum proxy_fault settle(struct proxy *proxy, struct link *link, uint64_t number)
{
    for (struct pending *at = link->pending; at < link->pending + link->pending_count; at++) {
        struct pending found = *at;
        if (found.number != number)
            continue;
        *at = link->pending[--link->pending_count];
        proxy->counts.replies[found.kind]++;
        proxy->open_sends -= found.kind == PROXY_SEND;
        return found.fault;
    }
    return PROXY_NO_FAULT;
}

static void pass_reply(struct proxy *proxy, struct link *link, uint8_t *frame)
{
    struct iggy_reply_header header = iggy_reply_header_decode(frame);
    size_t size = header.size;
    enum proxy_fault fault = iggy_frame_kind(frame) == IGGY_FRAME_REPLY
                                 ? settle(proxy, link, header.number)
                                 : PROXY_NO_FAULT;
    link->is_cut |= fault == PROXY_LOSE_REPLY || fault == PROXY_STRAND;
    if (link->is_cut || link->is_stalled || fault == PROXY_SWALLOW_REPLY)
        return;
    link->is_stalled = fault == PROXY_STALL_REPLY;
    if (fault == PROXY_DAMAGE_REPLY)
        frame[size - 1] ^= 0x80;
    if (fault == PROXY_SHORTEN_REPLY)
        size = --header.size;
    if (fault == PROXY_INFLATE_REPLY)
        header.size = UINT32_MAX;
    if (fault == PROXY_MISNUMBER_REPLY)
        header.number += 1000;
    if (fault >= PROXY_SHORTEN_REPLY)
        iggy_reply_header_encode(&header, frame);
    buffer_put(&link->client.out, frame, link->is_stalled ? size / 2 : size);
}

/* Sockets. */

/* False at the end of the stream. */
static bool receive(struct proxy *proxy, struct link *link, struct side *side,
                    void (*pass)(struct proxy *proxy, struct link *link, uint8_t *frame))
{
    struct buffer *in = &side->in;
    if (side->socket < 0)
        return true;
    if (!buffer_reserve(in, READ_BYTES))
        abort();
    /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it does not wait */
    ssize_t size = recv(side->socket, in->data + in->size, READ_BYTES, MSG_DONTWAIT);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    in->size += (size_t)size;
    size_t used = 0;
    while (!link->is_cut && in->size - used >= IGGY_HEADER_BYTES) {
        size_t frame_size = iggy_frame_size(in->data + used);
        if (frame_size < IGGY_HEADER_BYTES)
            return false;
        if (frame_size > in->size - used)
            break;
        pass(proxy, link, in->data + used);
        used += frame_size;
    }
    in->size -= used;
    if (used > 0)
        memmove(in->data, in->data + used, in->size);
    return true;
}

/* A failure shows at the next read. */
static void transmit(struct side *side)
{
    if (side->socket < 0 || side->out.size == 0)
        return;
    ssize_t size = send(side->socket, side->out.data + side->written,
                        side->out.size - side->written, MSG_DONTWAIT | MSG_NOSIGNAL);
    side->written += size > 0 ? (size_t)size : 0;
    if (side->written == side->out.size)
        side->written = side->out.size = 0;
}

static void close_side(struct side *side)
{
    if (side->socket >= 0)
        close(side->socket);
    buffer_free(&side->in);
    buffer_free(&side->out);
}

static void close_link(struct proxy *proxy, struct link *link)
{
    if (link->is_cut && link->client.socket >= 0)
        setsockopt(link->client.socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    for (size_t i = 0; i < link->pending_count; i++)
        proxy->open_sends -= link->pending[i].kind == PROXY_SEND;
    close_side(&link->client);
    close_side(&link->server);
    buffer_free(&link->held);
    link->is_used = false;
}

static void serve(struct proxy *proxy, struct link *link)
{
    bool is_open = receive(proxy, link, &link->client, pass_request) &&
                   receive(proxy, link, &link->server, pass_reply);
    transmit(&link->server);
    transmit(&link->client);
    if (!is_open || link->is_cut)
        close_link(proxy, link);
}

static void admit(struct proxy *proxy, int client)
{
    proxy->counts.connections++;
    struct link *link = proxy->links;
    while (link < proxy->links + LINKS_MAX - 1 && link->is_used)
        link++;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in name = loopback(proxy->server_port);
    if (link->is_used || server < 0)
        abort();
    *link = (struct link){.is_used = true, .client.socket = client, .server.socket = server};
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (proxy->is_down || connect(server, (struct sockaddr *)&name, sizeof name) != 0)
        close_link(proxy, link);
}

static struct pollfd watch(const struct side *side)
{
    return (struct pollfd){side->socket, side->out.size > 0 ? POLLIN | POLLOUT : POLLIN, 0};
}

static void *run(void *context)
{
    struct proxy *proxy = context;
    pthread_mutex_lock(&proxy->lock);
    while (!proxy->is_closing) {
        struct pollfd watched[2 + 2 * LINKS_MAX] = {{proxy->bell, POLLIN, 0},
                                                    {proxy->listener, POLLIN, 0}};
        nfds_t count = 2;
        for (struct link *link = proxy->links; link < proxy->links + LINKS_MAX; link++) {
            if (link->is_used) {
                watched[count++] = watch(&link->client);
                watched[count++] = watch(&link->server);
            }
        }
        pthread_mutex_unlock(&proxy->lock);
        poll(watched, count, -1);
        eventfd_read(proxy->bell, &(eventfd_t){0});
        pthread_mutex_lock(&proxy->lock);
        for (struct link *link = proxy->links; link < proxy->links + LINKS_MAX; link++)
            if (link->is_used)
                serve(proxy, link);
        int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0)
            admit(proxy, client);
    }
    pthread_mutex_unlock(&proxy->lock);
    return NULL;
}

/* Orders. */

static void unlock_and_ring(struct proxy *proxy)
{
    pthread_mutex_unlock(&proxy->lock);
    eventfd_write(proxy->bell, 1);
}

struct proxy *proxy_open(uint16_t server_port)
{
    struct proxy *proxy = calloc(1, sizeof *proxy);
    assert_non_null(proxy);
    proxy->server_port = server_port;
    proxy->held_kind = PROXY_KIND_COUNT;
    proxy->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in name = loopback(0);
    socklen_t size = sizeof name;
    assert_int_equal(bind(proxy->listener, (struct sockaddr *)&name, size), 0);
    assert_int_equal(listen(proxy->listener, LINKS_MAX), 0);
    assert_int_equal(getsockname(proxy->listener, (struct sockaddr *)&name, &size), 0);
    proxy->port = ntohs(name.sin_port);
    pthread_mutex_init(&proxy->lock, NULL);
    assert_int_equal(pthread_create(&proxy->thread, NULL, run, proxy), 0);
    return proxy;
}

void proxy_close(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->is_closing = true;
    unlock_and_ring(proxy);
    pthread_join(proxy->thread, NULL);
    for (struct link *link = proxy->links; link < proxy->links + LINKS_MAX; link++)
        if (link->is_used)
            close_link(proxy, link);
    close(proxy->listener);
    close(proxy->bell);
    pthread_mutex_destroy(&proxy->lock);
    free(proxy);
}

uint16_t proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

struct proxy_counts proxy_counts(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    struct proxy_counts counts = proxy->counts;
    pthread_mutex_unlock(&proxy->lock);
    return counts;
}

void proxy_spoil(struct proxy *proxy, enum proxy_kind kind, enum proxy_fault fault, uint64_t count)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->spoiled_kind = kind;
    proxy->fault = fault;
    proxy->faults_left = count;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_lose_at_random(struct proxy *proxy, enum proxy_kind kind, uint32_t n, uint64_t seed)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->random_kind = kind;
    proxy->random_n = n;
    proxy->dice = (struct dice){seed};
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_hold(struct proxy *proxy, enum proxy_kind kind)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->held_kind = kind;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_release(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->held_kind = PROXY_KIND_COUNT;
    for (struct link *link = proxy->links; link < proxy->links + LINKS_MAX; link++) {
        if (link->is_used && link->is_held) {
            buffer_put(&link->server.out, link->held.data, link->held.size);
            link->held.size = 0;
            link->is_held = false;
        }
    }
    unlock_and_ring(proxy);
}

static void cut_all(struct proxy *proxy)
{
    for (struct link *link = proxy->links; link < proxy->links + LINKS_MAX; link++)
        link->is_cut = true;
}

void proxy_cut(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    cut_all(proxy);
    unlock_and_ring(proxy);
}

void proxy_set_down(struct proxy *proxy, bool is_down)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->is_down = is_down;
    if (is_down)
        cut_all(proxy);
    unlock_and_ring(proxy);
}

void proxy_pose_as_iggy(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->poses_as_iggy = true;
    pthread_mutex_unlock(&proxy->lock);
}
