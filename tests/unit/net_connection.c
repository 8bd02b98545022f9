/* One connection against a peer that the test plays by hand. Most tests run plain and under TLS.
 * A frame is a u32 size, a u32 number, and bytes that follow from the number. */
#include "net/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "net_rig.h"

enum { PREFIX = 8, FILE_SIZE = 3 * MIB };

struct file {
    struct source source;
    int descriptor;
    unsigned calls;
    int references;
};

struct fixture {
    struct loop *loop;
    struct tls_context *tls;
    struct connection *connection;
    struct file file;

    int peer;
    SSL *peer_tls;
    struct buffer to_send, got;
    size_t sent;
    bool peer_saw_end;

    unsigned measured, received, drains;
    bool pause_on_measure, pause_on_receive, end_on_measure, close_on_receive;
    bool paused, finished;
    struct hr_error cause;
};

static uint8_t pattern(size_t seed, size_t index)
{
    return (uint8_t)(seed * 31 + index + (index >> 8) * 7 + (index >> 16));
}

/* Now and then, as a source does whose bytes have left memory. */
static bool is_fetching(struct source *source)
{
    return ++((struct file *)source)->calls % 8 == 3;
}

static ssize_t file_send(struct source *source, int socket, uint64_t position, size_t size)
{
    if (is_fetching(source))
        return -EINPROGRESS;
    off_t at = (off_t)position;
    ssize_t sent = sendfile(socket, ((struct file *)source)->descriptor, &at, size);
    return sent < 0 ? -errno : sent;
}

static ssize_t file_read(struct source *source, void *out, uint64_t position, size_t size)
{
    if (is_fetching(source))
        return -EINPROGRESS;
    ssize_t got = pread(((struct file *)source)->descriptor, out, size, (off_t)position);
    return got < 0 ? -errno : got;
}

static void file_release(struct source *source)
{
    ((struct file *)source)->references--;
}

static const struct source_ops file_ops = {file_send, file_read, file_release};

static void put_extent(struct fixture *f, struct output *output, size_t position, size_t size)
{
    f->file.references++;
    output_put_extent(output, &f->file.source, position, size);
}

static void set_paused(struct fixture *f, bool paused)
{
    f->paused = paused;
    (paused ? connection_pause : connection_resume)(f->connection);
}

static size_t measure(void *context, const uint8_t *prefix)
{
    struct fixture *f = context;
    assert_false(f->paused);
    assert_int_equal(f->measured++, f->received);
    if (f->pause_on_measure)
        set_paused(f, true);
    if (!f->end_on_measure)
        return load_u32(prefix);
    struct output output = {0};
    buffer_put(&output.bytes, "no", 2);
    connection_send(f->connection, &output);
    connection_end(f->connection);
    return 0;
}

static void received(void *context, struct frame *frame)
{
    struct fixture *f = context;
    assert_false(f->paused);
    assert_int_equal(frame->size, load_u32(frame->data));
    assert_int_equal(load_u32(frame->data + 4), f->received);
    for (size_t i = PREFIX; i < frame->size; i++)
        if (frame->data[i] != pattern(f->received, i))
            fail_msg("frame %u differs at %zu", f->received, i);
    frame_free(frame);
    f->received++;
    if (f->pause_on_receive)
        set_paused(f, true);
    if (f->close_on_receive)
        connection_close(f->connection);
}

static void drained(void *context)
{
    ((struct fixture *)context)->drains++;
}

static void finished(void *context)
{
    struct fixture *f = context;
    assert_false(f->finished);
    f->finished = true;
}

static void closed(void *context, const struct hr_error *cause)
{
    struct fixture *f = context;
    assert_non_null(f->connection);
    f->connection = NULL;
    if (cause != NULL)
        f->cause = *cause;
}

static const struct connection_handler handler = {PREFIX,  measure,  received,
                                                  drained, finished, closed};

static void queue_frame(struct fixture *f, uint32_t number, size_t size)
{
    uint8_t *frame = buffer_extend(&f->to_send, size);
    store_u32(frame, (uint32_t)size);
    store_u32(frame + 4, number);
    for (size_t i = PREFIX; i < size; i++)
        frame[i] = pattern(number, i);
}

/* Sends up to `limit` of the queued bytes, and returns whether none is left. */
static bool peer_send(struct fixture *f, size_t limit)
{
    size_t size = MIN(f->to_send.size - f->sent, limit);
    const uint8_t *next = f->to_send.data + f->sent;
    if (size > 0) {
        ssize_t sent = f->peer_tls != NULL ? SSL_write(f->peer_tls, next, (int)size)
                                           : send(f->peer, next, size, MSG_NOSIGNAL);
        f->sent += sent > 0 ? (size_t)sent : 0;
    }
    return f->sent == f->to_send.size;
}

/* Returns the bytes received so far. */
static size_t peer_receive(struct fixture *f)
{
    uint8_t chunk[64 * KIB];
    ssize_t size = f->peer_tls != NULL ? SSL_read(f->peer_tls, chunk, sizeof chunk)
                                       : recv(f->peer, chunk, sizeof chunk, 0);
    if (size > 0)
        buffer_put(&f->got, chunk, (size_t)size);
    else if (f->peer_tls != NULL)
        f->peer_saw_end = SSL_get_error(f->peer_tls, (int)size) == SSL_ERROR_ZERO_RETURN;
    else
        f->peer_saw_end = size == 0;
    return f->got.size;
}

static void peer_close(struct fixture *f)
{
    close(f->peer);
    f->peer = -1;
}

static void connect_pair(int sockets[2])
{
    struct hr_error err;
    struct address address;
    struct sockaddr *name = (struct sockaddr *)&address.storage;
    assert_ok(address_resolve("127.0.0.1:0", &address, &err));
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, name, address.size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, name, &address.size), 0);
    sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(sockets[0], name, address.size), 0);
    sockets[1] = accept(listener, NULL, NULL);
    close(listener);
    for (int i = 0; i < 2; i++) {
        setsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(sockets[i], SOL_SOCKET, SO_SNDBUF, &(int){128 * KIB}, sizeof(int));
    }
    fcntl(sockets[0], F_SETFL, O_NONBLOCK);
}

struct path {
    char text[32];
};

/* Returns an open file with a new key, after its self-signed certificate. */
static FILE *new_identity(struct path *path)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    assert_true(X509_sign(certificate, key, NULL) > 0);
    FILE *file = tmpfile();
    PEM_write_X509(file, certificate);
    PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL);
    assert_int_equal(fflush(file), 0);
    X509_free(certificate);
    EVP_PKEY_free(key);
    (void)snprintf(path->text, sizeof path->text, "/proc/self/fd/%d", fileno(file));
    return file;
}

static struct fixture *new_fixture(bool tls)
{
    struct hr_error err;
    struct fixture *f = test_calloc(1, sizeof *f);
    assert_ok(loop_create(&f->loop, &err));
    if (tls) {
        struct path path;
        FILE *identity = new_identity(&path);
        assert_ok(tls_context_for_server(path.text, path.text, &f->tls, &err));
        (void)fclose(identity);
    }
    int sockets[2];
    connect_pair(sockets);
    f->peer = sockets[0];
    assert_ok(connection_accept(f->loop, sockets[1], f->tls, &handler, f, &f->connection, &err));

    f->file = (struct file){
        .source.ops = &file_ops, .descriptor = memfd_create("extents", 0), .references = 0};
    uint8_t *content = test_malloc(FILE_SIZE);
    for (size_t i = 0; i < FILE_SIZE; i++)
        content[i] = pattern(0, i);
    assert_int_equal(write(f->file.descriptor, content, FILE_SIZE), FILE_SIZE);
    test_free(content);
    return f;
}

static void start_peer_tls(struct fixture *f)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    f->peer_tls = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_mode(f->peer_tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_fd(f->peer_tls, f->peer);
    SSL_set_connect_state(f->peer_tls);
}

static int set_up_plain(void **state)
{
    *state = new_fixture(false);
    return 0;
}

static int set_up_handshake(void **state)
{
    *state = new_fixture(true);
    return 0;
}

static int set_up_tls(void **state)
{
    struct fixture *f = *state = new_fixture(true);
    start_peer_tls(f);
    run_until(f->loop, SSL_do_handshake(f->peer_tls) == 1);
    run_until(f->loop, connection_stalled_since_us(f->connection) == 0);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    if (f->connection != NULL)
        connection_close(f->connection);
    loop_destroy(f->loop);
    assert_null(f->connection);
    assert_int_equal(f->file.references, 0);
    tls_context_free(f->tls);
    SSL_free(f->peer_tls);
    if (f->peer >= 0)
        close(f->peer);
    close(f->file.descriptor);
    buffer_free(&f->to_send);
    buffer_free(&f->got);
    test_free(f);
    return 0;
}

static const size_t sizes[] = {8, 9, 300, 16384, 65535, 65536, 65537, 8, 3 * MIB, 8, 200000, 70000};

static void frames_of_any_size_arrive_in_any_pieces(void **state)
{
    struct fixture *f = *state;
    static const size_t pieces[] = {1, 3, 4097, 100000, 64 * MIB};
    uint32_t queued = 0;
    for (size_t p = 0; p < ARRAY_LENGTH(pieces); p++) {
        for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
            if (sizes[i] / pieces[p] < 1000)
                queue_frame(f, queued++, sizes[i]);
        run_until(f->loop, peer_send(f, pieces[p]) && f->received == queued);
        assert_int_equal(connection_stalled_since_us(f->connection), 0);
    }
}

static bool resume_and_count(struct fixture *f, unsigned count)
{
    peer_send(f, 64 * MIB);
    run_passes(f->loop, 2);
    set_paused(f, false);
    return f->received == count;
}

static void pausing_at_every_step_strands_nothing(void **state)
{
    struct fixture *f = *state;
    f->pause_on_measure = f->pause_on_receive = true;
    uint32_t queued = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        queue_frame(f, queued++, sizes[i]);
    for (size_t i = 0; i < 400; i++)
        queue_frame(f, queued++, 8 + i);
    run_until(f->loop, resume_and_count(f, queued));
}

/* Several short TLS records fit into one of OpenSSL's reads, and then raise no further event. */
static void a_burst_read_before_a_pause_is_delivered_after_it(void **state)
{
    struct fixture *f = *state;
    f->pause_on_receive = true;
    for (uint32_t i = 0; i < 50; i++) {
        queue_frame(f, i, 20);
        assert_true(peer_send(f, 20));
    }
    run_until(f->loop, f->received == 1);
    run_passes(f->loop, 5);
    assert_int_equal(f->received, 1);
    assert_int_equal(connection_stalled_since_us(f->connection), 0);
    f->pause_on_receive = false;
    set_paused(f, false);
    run_until(f->loop, f->received == 50);
}

static size_t mapped_bytes(void)
{
    char text[64] = {0};
    int fd = open("/proc/self/statm", O_RDONLY);
    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    return strtoul(text, NULL, 10) * (size_t)getpagesize();
}

static void a_claimed_size_reserves_nothing_and_stalls(void **state)
{
    struct fixture *f = *state;
    size_t before = mapped_bytes();
    queue_frame(f, 0, 100);
    store_u32(f->to_send.data, UINT32_MAX);
    run_until(f->loop, peer_send(f, 100) && f->measured == 1);
    assert_true(mapped_bytes() < before + 64 * MIB);
    assert_int_not_equal(connection_stalled_since_us(f->connection), 0);
    set_paused(f, true);
    assert_int_equal(connection_stalled_since_us(f->connection), 0);
    uint64_t resumed_us = clock_steady_us();
    set_paused(f, false);
    assert_true(connection_stalled_since_us(f->connection) >= resumed_us);
}

static void add_bytes(struct output *output, struct buffer *expected, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = pattern(5, expected->size);
        buffer_put_u8(&output->bytes, byte);
        buffer_put_u8(expected, byte);
    }
}

static void add_extent(struct fixture *f, struct output *output, struct buffer *expected,
                       size_t position, size_t size)
{
    put_extent(f, output, position, size);
    for (size_t i = 0; i < size; i++)
        buffer_put_u8(expected, pattern(0, position + i));
}

static void bytes_and_extents_keep_their_order_for_a_slow_reader(void **state)
{
    struct fixture *f = *state;
    struct buffer expected = {0};
    for (size_t i = 0; i < 700; i++) {
        struct output output = {0};
        add_bytes(&output, &expected, i < 300 ? 2100 : i % 5 * 10);
        if (i >= 300 && i % 7 == 0) {
            add_extent(f, &output, &expected, i, i == 350 ? FILE_SIZE - i : i % 3 * 5000);
            add_extent(f, &output, &expected, 2 * i, 1);
            add_bytes(&output, &expected, i % 2);
            add_extent(f, &output, &expected, 0, 0);
        }
        connection_send(f->connection, &output);
        assert_null(output.bytes.data);
    }
    assert_int_equal(connection_unsent(f->connection), expected.size);
    run_passes(f->loop, 20);
    assert_in_range(connection_unsent(f->connection), 1, expected.size - 1);
    assert_int_not_equal(connection_stalled_since_us(f->connection), 0);
    assert_int_equal(f->drains, 0);

    run_until(f->loop, peer_receive(f) == expected.size);
    assert_memory_equal(f->got.data, expected.data, expected.size);
    assert_int_equal(f->drains, 1);
    assert_int_equal(f->file.references, 0);
    assert_int_equal(connection_stalled_since_us(f->connection), 0);
    buffer_free(&expected);
}

static void a_half_closed_peer_still_gets_its_reply(void **state)
{
    struct fixture *f = *state;
    queue_frame(f, 0, 50);
    queue_frame(f, 1, 50);
    peer_send(f, 70);
    shutdown(f->peer, SHUT_WR);
    run_until(f->loop, f->finished);
    assert_int_equal(f->received, 1);
    assert_int_equal(connection_stalled_since_us(f->connection), 0);
    struct output output = {0};
    put_extent(f, &output, 0, 1000);
    connection_send(f->connection, &output);
    connection_end(f->connection);
    run_until(f->loop, peer_receive(f) == 1000 && f->peer_saw_end && f->connection == NULL);
    assert_int_equal(f->cause.status, HR_OK);
}

static void a_refusal_reaches_a_peer_that_goes_on_sending(void **state)
{
    struct fixture *f = *state;
    f->end_on_measure = true;
    queue_frame(f, 0, 500000);
    run_until(f->loop, peer_send(f, MIB));
    run_until(f->loop, peer_receive(f) == 2 && f->peer_saw_end);
    assert_memory_equal(f->got.data, "no", 2);
    peer_close(f);
    run_until(f->loop, f->connection == NULL);
    assert_int_equal(f->cause.status, HR_OK);
    assert_int_equal(f->measured, 1);
    assert_false(f->finished);
}

static void fill_socket(struct fixture *f)
{
    struct output output = {0};
    for (int i = 0; i < 20; i++)
        put_extent(f, &output, 0, FILE_SIZE);
    connection_send(f->connection, &output);
}

static void ending_gives_up_on_a_peer_that_never_reads(void **state)
{
    struct fixture *f = *state;
    fill_socket(f);
    connection_end(f->connection);
    while (f->connection != NULL) {
        run_pass(f->loop);
        usleep(10000);
    }
    assert_int_equal(f->cause.status, HR_TIMEOUT);
}

static void closing_in_a_handler_delivers_no_more(void **state)
{
    struct fixture *f = *state;
    f->close_on_receive = true;
    queue_frame(f, 0, 10);
    queue_frame(f, 1, 10);
    fill_socket(f);
    run_until(f->loop, peer_send(f, 20) && f->connection == NULL);
    assert_int_equal(f->received, 1);
    assert_int_equal(f->cause.status, HR_OK);
}

static void a_vanished_peer_is_an_error_and_no_signal(void **state)
{
    struct fixture *f = *state;
    (void)signal(SIGPIPE, SIG_DFL);
    set_paused(f, true);
    peer_close(f);
    fill_socket(f);
    run_until(f->loop, f->connection == NULL);
    assert_int_equal(f->cause.status, HR_DISCONNECTED);
}

static void an_extent_past_its_file_closes_the_connection(void **state)
{
    struct fixture *f = *state;
    struct output output = {0};
    put_extent(f, &output, FILE_SIZE - 5, 10);
    connection_send(f->connection, &output);
    run_until(f->loop, f->connection == NULL);
    assert_int_equal(f->cause.status, HR_IO);
}

static void a_failed_output_closes_the_connection(void **state)
{
    struct fixture *f = *state;
    struct output output = {0};
    put_extent(f, &output, 0, 10);
    output.bytes.failed = true;
    connection_send(f->connection, &output);
    assert_non_null(f->connection);
    run_until(f->loop, f->connection == NULL);
    assert_int_equal(f->cause.status, HR_NO_MEMORY);
}

static void plain_text_fails_the_handshake(void **state)
{
    struct fixture *f = *state;
    assert_int_not_equal(connection_stalled_since_us(f->connection), 0);
    queue_frame(f, 0, 300);
    run_until(f->loop, peer_send(f, 300) && f->connection == NULL);
    assert_int_equal(f->cause.status, HR_TLS);
    assert_int_equal(f->measured, 0);
}

static void output_waits_for_the_handshake(void **state)
{
    struct fixture *f = *state;
    struct output output = {0};
    put_extent(f, &output, 0, 10);
    connection_send(f->connection, &output);
    run_passes(f->loop, 3);
    start_peer_tls(f);
    SSL_set_max_proto_version(f->peer_tls, TLS1_2_VERSION);
    queue_frame(f, 0, 10);
    run_until(f->loop, peer_send(f, 10) && peer_receive(f) == 10 && f->received == 1);
}

static void half_a_record_stalls(void **state)
{
    struct fixture *f = *state;
    assert_int_equal(send(f->peer, "\x17\x03\x03\x01\x00", 5, 0), 5);
    run_until(f->loop, connection_stalled_since_us(f->connection) != 0);
}

static void unusable_certificates_are_named(void **state)
{
    (void)state;
    struct hr_error err;
    struct tls_context *context = NULL;
    struct path first;
    struct path second;
    FILE *files[] = {new_identity(&first), new_identity(&second)};
    assert_status(tls_context_for_server("absent.pem", first.text, &context, &err), HR_NOT_FOUND);
    assert_non_null(strstr(err.message, "certificate absent.pem"));
    assert_status(tls_context_for_server(first.text, second.text, &context, &err), HR_TLS);
    assert_non_null(strstr(err.message, second.text));
    (void)fclose(files[0]);
    (void)fclose(files[1]);
}

int main(void)
{
#define PLAIN(name) cmocka_unit_test_setup_teardown(name, set_up_plain, tear_down)
#define TLS(name)                                        \
    {                                                    \
        "tls: " #name, name, set_up_tls, tear_down, NULL \
    }
#define BOTH(name) PLAIN(name), TLS(name)
    const struct CMUnitTest tests[] = {
        BOTH(frames_of_any_size_arrive_in_any_pieces),
        BOTH(pausing_at_every_step_strands_nothing),
        BOTH(a_burst_read_before_a_pause_is_delivered_after_it),
        BOTH(a_claimed_size_reserves_nothing_and_stalls),
        BOTH(bytes_and_extents_keep_their_order_for_a_slow_reader),
        BOTH(a_half_closed_peer_still_gets_its_reply),
        BOTH(a_refusal_reaches_a_peer_that_goes_on_sending),
        BOTH(closing_in_a_handler_delivers_no_more),
        BOTH(a_vanished_peer_is_an_error_and_no_signal),
        BOTH(an_extent_past_its_file_closes_the_connection),
        PLAIN(ending_gives_up_on_a_peer_that_never_reads),
        PLAIN(a_failed_output_closes_the_connection),
        TLS(half_a_record_stalls),
        cmocka_unit_test_setup_teardown(plain_text_fails_the_handshake, set_up_handshake,
                                        tear_down),
        cmocka_unit_test_setup_teardown(output_waits_for_the_handshake, set_up_handshake,
                                        tear_down),
        cmocka_unit_test(unusable_certificates_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
