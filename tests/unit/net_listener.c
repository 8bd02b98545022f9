#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/connection.h"
#include "net/listener.h"
#include "net_rig.h"

struct fixture {
    struct loop *loop;
    struct listener *listener;
    struct address address;
    unsigned accepts, failures;
    bool close_on_accept;
    int socket;
    struct hr_error cause;
    bool closed;
};

static void accepted(void *context, int socket, const struct address *peer)
{
    struct fixture *f = context;
    assert_true(address_is_loopback(peer));
    f->accepts++;
    f->socket = socket;
    if (f->close_on_accept) {
        listener_close(f->listener);
        f->listener = NULL;
    }
}

static void failed(void *context, const struct hr_error *err)
{
    struct fixture *f = context;
    f->failures++;
    f->cause = *err;
}

static const struct listener_handler listening = {accepted, failed};

static int set_up(void **state)
{
    struct hr_error err;
    struct fixture *f = test_calloc(1, sizeof *f);
    f->socket = -1;
    assert_ok(loop_create(&f->loop, &err));
    assert_ok(address_resolve("127.0.0.1:0", &f->address, &err));
    assert_ok(listener_open(f->loop, &f->address, &listening, f, &f->listener, &err));
    f->address = *listener_address(f->listener);
    *state = f;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    if (f->socket >= 0)
        close(f->socket);
    listener_close(f->listener);
    loop_destroy(f->loop);
    test_free(f);
    return 0;
}

static int dial(const struct fixture *f)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (const struct sockaddr *)&f->address.storage, f->address.size), 0);
    return fd;
}

static void accepted_sockets_are_ready_for_a_loop(void **state)
{
    struct fixture *f = *state;
    int client = dial(f);
    run_until(f->loop, f->accepts == 1);
    int no_delay = 0;
    getsockopt(f->socket, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay});
    assert_true(no_delay);
    assert_true(fcntl(f->socket, F_GETFL) & O_NONBLOCK);
    assert_true(fcntl(f->socket, F_GETFD) & FD_CLOEXEC);
    close(client);
}

static void a_port_is_taken_only_while_it_is_listened_on(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    struct listener *second = NULL;
    assert_status(listener_open(f->loop, &f->address, &listening, f, &second, &err), HR_IN_USE);
    assert_non_null(strstr(err.message, address_format(&f->address).text));

    f->close_on_accept = true;
    int clients[] = {dial(f), dial(f)};
    run_until(f->loop, f->accepts > 0);
    assert_int_equal(f->accepts, 1);
    assert_ok(listener_open(f->loop, &f->address, &listening, f, &f->listener, &err));
    close(clients[0]);
    close(clients[1]);
}

static void lack_of_descriptors_is_survived(void **state)
{
    struct fixture *f = *state;
    int client = dial(f);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    run_passes(f->loop, 1000);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_in_range(f->failures, 1, 500); /* a listener that spun would fail in every pass */
    assert_non_null(strstr(f->cause.message, "Too many open files"));
    run_until(f->loop, f->accepts == 1);
    close(client);
}

static void drained(void *context)
{
    (void)context;
}

static void closed(void *context, const struct hr_error *cause)
{
    struct fixture *f = context;
    f->closed = true;
    if (cause != NULL)
        f->cause = *cause;
}

static const struct connection_handler sending = {
    .prefix_size = 1, .drained = drained, .closed = closed};

static void a_dialled_connection_sends_or_says_why_not(void **state)
{
    struct fixture *f = *state;
    struct hr_error err;
    struct connection *connection = NULL;
    assert_ok(connection_dial(f->loop, &f->address, NULL, &sending, f, &connection, &err));
    struct output output = {0};
    buffer_put_u8(&output.bytes, 7);
    connection_send(connection, &output);
    uint8_t byte = 0;
    run_until(f->loop, f->accepts == 1 && recv(f->socket, &byte, 1, 0) == 1);
    assert_int_equal(byte, 7);
    connection_close(connection);
    run_until(f->loop, f->closed);
    assert_int_equal(f->cause.status, HR_OK);

    /* Shutting the listener's port would let another process take it; a bound one refuses too. */
    int deaf = socket(AF_INET, SOCK_STREAM, 0);
    struct address address;
    assert_ok(address_resolve("127.0.0.1:0", &address, &err));
    assert_int_equal(bind(deaf, (struct sockaddr *)&address.storage, address.size), 0);
    assert_int_equal(getsockname(deaf, (struct sockaddr *)&address.storage, &address.size), 0);
    f->closed = false;
    assert_ok(connection_dial(f->loop, &address, NULL, &sending, f, &connection, &err));
    run_until(f->loop, f->closed);
    assert_string_equal(f->cause.message, "connect: Connection refused");
    close(deaf);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(accepted_sockets_are_ready_for_a_loop),
        TEST(a_port_is_taken_only_while_it_is_listened_on),
        TEST(lack_of_descriptors_is_survived),
        TEST(a_dialled_connection_sends_or_says_why_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
