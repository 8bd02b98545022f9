/* The most that one core can ingest and serve over loopback TCP. It shares no code with Headrace.
 *
 * A client and a single-threaded epoll server, each pinned to its own core, exchange batches of
 * 1000 x 1 KiB messages, one in flight per connection. The lines are:
 *
 *   discard  receive, acknowledge
 *   ingest   receive, XXH3-64 each message, pwrite, acknowledge
 *   grow     ingest, into a new file instead of the ring
 *   durable  ingest, plus one fdatasync per event-loop pass before the acknowledgements
 *   serve    answer each request with one batch by sendfile
 *
 * The log is a 1 GB unlinked file, written once beforehand and then reused as a ring. So "ingest"
 * is a page-cache ceiling that excludes page allocation and the disk; "durable" includes the disk.
 * Each line is the median of its runs. MB is 10^6 bytes. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MESSAGE = 1024,
    BATCH = 1000 * MESSAGE,
    TINY = 8, /* a request for a batch, or an acknowledgement */
    RING_SLOTS = 1000,
    PAGE = 4096,
    CONNECTIONS_MAX = 16,
    RUNS_MAX = 99,
    SECONDS_MAX = 600,
};

enum line { DISCARD, INGEST, GROW, DURABLE, SERVE, LINE_COUNT };

static const char *const line_names[] = {"discard", "ingest", "grow", "durable", "serve"};

#define CHECK(ok) check(ok, #ok)

struct setup {
    const char *dir;
    double seconds;
    int connections;
    int runs;
    enum line first, last;
    bool json;

    size_t client_core, server_core;
    char *payload;
    int ring; /* or -1, if no line needs it */
};

struct result {
    double mb_per_second, cpu_seconds_per_gb;
};

static void check(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Alignment changes the speed of the kernel's copies, so it is kept fixed. */
static char *new_buffer(size_t size)
{
    char *buffer = aligned_alloc(PAGE, size);
    CHECK(buffer != NULL);
    return buffer;
}

static int new_file(const char *dir)
{
    int file = open(dir, O_TMPFILE | O_RDWR, 0600);
    check(file >= 0, dir);
    return file;
}

static void choose_cores(struct setup *setup)
{
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    int found = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
        if (!CPU_ISSET(cpu, &set))
            continue;
        if (found++ == 0)
            setup->client_core = cpu;
        setup->server_core = cpu;
    }
}

static void pin(size_t cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

static void connect_pairs(int count, int *client, int *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0);
    CHECK(bind(listener, name, size) == 0 && listen(listener, CONNECTIONS_MAX) == 0);
    CHECK(getsockname(listener, name, &size) == 0);
    for (int i = 0; i < count; i++) {
        client[i] = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(client[i] >= 0 && connect(client[i], name, size) == 0);
        server[i] = accept(listener, NULL, NULL);
        CHECK(server[i] >= 0);
        setsockopt(client[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(server[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    close(listener);
}

static int watch(int count, const int *sockets, unsigned events)
{
    int epoll = epoll_create1(0);
    for (int i = 0; i < count; i++) {
        struct epoll_event event = {.events = events, .data.u32 = (uint32_t)i};
        CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, sockets[i], &event) == 0);
    }
    return epoll;
}

/* Hashes messages as they complete, while they are still in the cache. */
static void hash_messages(const char *batch, size_t from, size_t to)
{
    volatile XXH64_hash_t sum = 0;
    for (size_t message = from / MESSAGE; message < to / MESSAGE; message++)
        sum ^= XXH3_64bits(batch + message * MESSAGE, MESSAGE);
    (void)sum;
}

static void send_batch(int socket, int log, off_t at)
{
    for (off_t end = at + BATCH; at < end;)
        CHECK(sendfile(socket, log, &at, (size_t)(end - at)) > 0);
}

static void run_server(const struct setup *setup, enum line line, const int *sockets)
{
    char *buffers = new_buffer((size_t)setup->connections * BATCH);
    size_t got[CONNECTIONS_MAX] = {0};
    size_t wanted = line == SERVE ? TINY : BATCH;
    bool stores = line != DISCARD && line != SERVE;
    int log = line == GROW ? new_file(setup->dir) : setup->ring;
    int epoll = watch(setup->connections, sockets, EPOLLIN);
    off_t slot = 0;

    for (int live = setup->connections; live > 0;) {
        struct epoll_event events[CONNECTIONS_MAX];
        int ready = epoll_wait(epoll, events, CONNECTIONS_MAX, -1);
        int waiting[CONNECTIONS_MAX];
        int waiting_count = 0;
        for (int e = 0; e < ready; e++) {
            size_t i = events[e].data.u32;
            char *buffer = buffers + i * BATCH;
            ssize_t size = recv(sockets[i], buffer + got[i], wanted - got[i], 0);
            CHECK(size >= 0);
            if (size == 0) {
                close(sockets[i]);
                live--;
                continue;
            }
            if (stores)
                hash_messages(buffer, got[i], got[i] + (size_t)size);
            got[i] += (size_t)size;
            if (got[i] < wanted)
                continue;
            got[i] = 0;
            off_t at = (line == GROW ? slot : slot % RING_SLOTS) * BATCH;
            slot++;
            if (stores)
                CHECK(pwrite(log, buffer, BATCH, at) == BATCH);
            if (line == SERVE)
                send_batch(sockets[i], log, at);
            else
                waiting[waiting_count++] = sockets[i];
        }
        if (waiting_count > 0 && line == DURABLE)
            CHECK(fdatasync(log) == 0);
        for (int w = 0; w < waiting_count; w++)
            CHECK(send(waiting[w], setup->payload, TINY, MSG_NOSIGNAL) == TINY);
    }
    free(buffers);
}

/* Returns the number of batches completed. */
static long run_client(const struct setup *setup, enum line line, const int *sockets)
{
    size_t request = line == SERVE ? TINY : BATCH;
    size_t total = BATCH + TINY;
    size_t moved[CONNECTIONS_MAX] = {0}; /* bytes sent, and then received */
    long done = 0;
    int epoll = watch(setup->connections, sockets, EPOLLIN | EPOLLOUT | EPOLLET);
    double deadline = now() + setup->seconds;

    for (int live = setup->connections; live > 0;) {
        struct epoll_event events[CONNECTIONS_MAX];
        int ready = epoll_wait(epoll, events, CONNECTIONS_MAX, -1);
        for (int e = 0; e < ready; e++) {
            size_t i = events[e].data.u32;
            while (moved[i] < total) {
                size_t at = moved[i];
                ssize_t size = at < request ? send(sockets[i], setup->payload + at, request - at,
                                                   MSG_DONTWAIT | MSG_NOSIGNAL)
                                            : recv(sockets[i], setup->payload + at - request,
                                                   total - at, MSG_DONTWAIT);
                if (size < 0 && errno == EAGAIN)
                    break;
                CHECK(size > 0);
                moved[i] += (size_t)size;
                if (moved[i] == request)
                    break; /* the reply raises a new edge; give the others a turn */
                if (moved[i] < total)
                    continue;
                done++;
                if (now() < deadline)
                    moved[i] = 0;
                else
                    live--;
            }
        }
    }
    close(epoll);
    return done;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static struct result measure(const struct setup *setup, enum line line)
{
    int client[CONNECTIONS_MAX] = {0};
    int server[CONNECTIONS_MAX] = {0};
    if (setup->ring >= 0)
        CHECK(fdatasync(setup->ring) == 0); /* start with no writeback pending */
    connect_pairs(setup->connections, client, server);
    pid_t pid = fork();
    CHECK(pid >= 0);
    alarm((unsigned)setup->seconds + 120);
    pin(pid == 0 ? setup->server_core : setup->client_core);
    for (int i = 0; i < setup->connections; i++)
        close(pid == 0 ? client[i] : server[i]);
    if (pid == 0) {
        run_server(setup, line, server);
        _exit(0);
    }

    double start = now();
    double bytes = (double)run_client(setup, line, client) * BATCH;
    double elapsed = now() - start;
    for (int i = 0; i < setup->connections; i++)
        close(client[i]);
    int status = 0;
    struct rusage usage;
    CHECK(wait4(pid, &status, 0, &usage) == pid && status == 0);
    double cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    return (struct result){bytes / elapsed / 1e6, cpu_seconds / bytes * 1e9};
}

static int by_speed(const void *a, const void *b)
{
    double x = ((const struct result *)a)->mb_per_second;
    double y = ((const struct result *)b)->mb_per_second;
    return (x > y) - (x < y);
}

static void report(const struct setup *setup, enum line line)
{
    struct result results[RUNS_MAX];
    for (int i = 0; i < setup->runs; i++)
        results[i] = measure(setup, line);
    qsort(results, (size_t)setup->runs, sizeof *results, by_speed);
    struct result median = results[setup->runs / 2];
    (void)printf(setup->json ? "{\"line\":\"%s\",\"mb_per_second\":%.1f,\"slowest\":%.1f,"
                               "\"fastest\":%.1f,\"cpu_seconds_per_gb\":%.4f}\n"
                             : "%-8s %6.0f MB/s  (%.0f-%.0f)  %.3f server CPU-s/GB\n",
                 line_names[line], median.mb_per_second, results[0].mb_per_second,
                 results[setup->runs - 1].mb_per_second, median.cpu_seconds_per_gb);
    CHECK(fflush(stdout) == 0);
}

/* Returns 0 for anything but a number above 0 and up to `max`. */
static double parse_number(const char *text, double max)
{
    char *end;
    double value = strtod(text, &end);
    return *end == '\0' && value > 0 && value <= max ? value : 0;
}

static enum line parse_line(const char *text)
{
    enum line line = DISCARD;
    while (line < LINE_COUNT && strcmp(text, line_names[line]) != 0)
        line++;
    return line;
}

static bool parse_arguments(int argc, char **argv, struct setup *setup)
{
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},  {"seconds", required_argument, NULL, 's'},
        {"runs", required_argument, NULL, 'r'}, {"connections", required_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},       {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'd')
            setup->dir = optarg;
        else if (option == 's')
            setup->seconds = parse_number(optarg, SECONDS_MAX);
        else if (option == 'r')
            setup->runs = (int)parse_number(optarg, RUNS_MAX);
        else if (option == 'c')
            setup->connections = (int)parse_number(optarg, CONNECTIONS_MAX);
        else if (option == 'j')
            setup->json = true;
        else
            return false;
    }
    if (optind < argc)
        setup->first = setup->last = parse_line(argv[optind++]);
    return optind == argc && setup->last < LINE_COUNT && setup->seconds > 0 && setup->runs > 0 &&
           setup->connections > 0;
}

int main(int argc, char **argv)
{
    struct setup setup = {
        .dir = ".", .seconds = 1, .connections = 4, .runs = 3, .last = SERVE, .ring = -1};
    if (!parse_arguments(argc, argv, &setup)) {
        (void)fprintf(stderr,
                      "usage: %s [discard|ingest|grow|durable|serve] [--dir .] [--seconds 1]\n"
                      "       [--connections 4] [--runs 3] [--json]\n"
                      "At most %d seconds, %d connections and %d runs.\n",
                      argv[0], SECONDS_MAX, CONNECTIONS_MAX, RUNS_MAX);
        return 2;
    }
    choose_cores(&setup);
    setup.payload = new_buffer(BATCH);
    CHECK(getrandom(setup.payload, BATCH, 0) == BATCH);
    if (setup.last != DISCARD && setup.last != GROW) {
        setup.ring = new_file(setup.dir);
        for (int i = 0; i < RING_SLOTS; i++)
            CHECK(write(setup.ring, setup.payload, BATCH) == BATCH);
    }
    for (enum line line = setup.first; line <= setup.last; line++)
        report(&setup, line);
    free(setup.payload);
    return 0;
}
