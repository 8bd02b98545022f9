#include "server/server.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/posix.h"
#include "net/listener.h"
#include "server/front.h"
#include "server/http/front.h"
#include "support/workers.h"

/* Descriptors for the catalog, the journal, passing opens and the standard streams; a loop's; and
 * those that HTTP has besides its loop's. */
enum { SPARE_DESCRIPTORS = 32, DESCRIPTORS_PER_LOOP = 6, DESCRIPTORS_FOR_HTTP = 4 };

/* One event loop and its thread. */
struct lane {
    struct front front;
    struct server *server;
    atomic_uint connections;
    struct task stop;
    pthread_t thread;
    bool is_open, is_running;
};

/* HTTP has a loop and a thread to itself. */
struct http_lane {
    struct http_front front;
    struct address_text address;
    struct task stop;
    pthread_t thread;
    bool is_open, is_running;
};

/* Where the clients of one protocol come in. It belongs to the first lane's thread once that runs.
 */
struct door {
    struct server *server;
    const struct protocol *protocol;
    struct listener *listener; /* NULL if it is off */
    struct address_text address;
    uint16_t port;
    bool is_exposed;
};

struct server {
    const struct server_settings *settings;
    const struct logger *logger;
    struct process process;
    struct tls_context *tls;
    struct disk *disk;
    struct broker *broker;
    uint64_t open_files_max, connections_max;
    _Atomic uint64_t connections, turned_away; /* of every front end */
    struct http_lane http;

    struct door iggy, kafka;
    struct logger_limit warnings; /* the first lane's */
    struct task stop;

    size_t lane_count;
    struct lane lanes[];
};

struct arrival {
    struct task task;
    struct lane *lane;
    const struct protocol *protocol;
    int socket;
    struct address remote;
};

static void adopt(struct task *task)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    front_adopt(&arrival->lane->front, arrival->protocol, arrival->socket, &arrival->remote);
    free(arrival);
}

/* Any loop, with its own `warnings`. */
static bool admit(struct server *server, const struct address *remote,
                  struct logger_limit *warnings)
{
    uint64_t open = server->connections;
    while (open < server->connections_max)
        if (atomic_compare_exchange_weak(&server->connections, &open, open + 1))
            return true;
    server->turned_away++;
    if (logger_limit_allows(warnings))
        logger_warn(server->logger, "%s: turned away, with %" PRIu64 " connections open (%s)",
                    address_format(remote).text, open,
                    server->connections_max < server->settings->connections_max
                        ? "ulimit -n"
                        : "connections.max");
    return false;
}

static void accepted(void *context, int socket, const struct address *remote)
{
    const struct door *door = context;
    struct server *server = door->server;
    struct arrival *arrival = malloc(sizeof *arrival);
    if (arrival == NULL || !admit(server, remote, &server->warnings)) {
        free(arrival);
        close(socket);
        return;
    }
    struct lane *quietest = &server->lanes[0];
    for (struct lane *lane = server->lanes; lane < server->lanes + server->lane_count; lane++)
        if (lane->connections < quietest->connections)
            quietest = lane;
    *arrival = (struct arrival){
        .lane = quietest, .protocol = door->protocol, .socket = socket, .remote = *remote};
    quietest->connections++;
    executor_post(loop_executor(quietest->front.loop), &arrival->task, adopt);
}

static void accept_failed(void *context, const struct hr_error *err)
{
    struct server *server = ((struct door *)context)->server;
    if (logger_limit_allows(&server->warnings))
        logger_warn(server->logger, "%s", err->message);
}

static const struct listener_handler listener_handler = {accepted, accept_failed};

static void departed(struct front *front)
{
    struct lane *lane = CONTAINER_OF(front, struct lane, front);
    lane->connections--;
    lane->server->connections--;
}

static void stopped(struct front *front)
{
    loop_stop(front->loop);
}

static bool admit_http(struct http_front *front, const struct address *remote)
{
    return admit(CONTAINER_OF(front, struct server, http.front), remote, &front->warnings);
}

static void departed_http(struct http_front *front)
{
    CONTAINER_OF(front, struct server, http.front)->connections--;
}

static void stopped_http(struct http_front *front)
{
    loop_stop(front->loop);
}

static void stop_http(struct task *task)
{
    http_front_stop(&CONTAINER_OF(task, struct http_lane, stop)->front);
}

static void *run_loop(void *loop)
{
    loop_run(loop);
    return NULL;
}

static void stop_lane(struct task *task)
{
    front_stop(&CONTAINER_OF(task, struct lane, stop)->front);
}

/* On the first lane, so that each stop comes behind the sockets that it has passed on. */
static void stop_all_lanes(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, stop);
    listener_close(server->iggy.listener);
    listener_close(server->kafka.listener);
    for (struct lane *lane = server->lanes; lane < server->lanes + server->lane_count; lane++)
        if (lane->is_open)
            executor_post(loop_executor(lane->front.loop), &lane->stop, stop_lane);
}

static bool is_on(const char *listen)
{
    return strcmp(listen, "off") != 0;
}

static size_t count_lanes(const struct server_settings *settings)
{
    cpu_set_t cores;
    if (settings->threads > 0)
        return (size_t)settings->threads;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

/* Clients must never take the descriptors that a sync needs. */
static enum hr_status share_descriptors(struct server *server, struct hr_error *err)
{
    const struct server_settings *settings = server->settings;
    struct rlimit limit;
    uint64_t all = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    uint64_t fixed = SPARE_DESCRIPTORS + DESCRIPTORS_PER_LOOP * server->lane_count;
    if (is_on(settings->http_listen))
        fixed += DESCRIPTORS_PER_LOOP + DESCRIPTORS_FOR_HTTP;
    if (all < fixed + 16)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "only %" PRIu64 " files may be open (ulimit -n), and %" PRIu64
                         " are needed",
                         all, fixed + 16);
    server->open_files_max = MIN(settings->storage_max_open_files, (all - fixed) / 2);
    server->connections_max = MIN(settings->connections_max, all - fixed - server->open_files_max);
    if (server->connections_max < settings->connections_max ||
        server->open_files_max < settings->storage_max_open_files)
        logger_warn(server->logger,
                    "the limit of %" PRIu64 " descriptors (ulimit -n) allows %" PRIu64
                    " connections and %" PRIu64 " open log files",
                    all, server->connections_max, server->open_files_max);
    return HR_OK;
}

static enum hr_status open_lane(struct server *server, struct lane *lane, struct hr_error *err)
{
    bool is_last = lane + 1 == server->lanes + server->lane_count;
    lane->server = server;
    lane->front = (struct front){.tls = server->tls,
                                 .process = &server->process,
                                 .settings = server->settings,
                                 .logger = server->logger,
                                 .departed = departed,
                                 .stopped = stopped,
                                 .next = is_last ? NULL : &lane[1].front};
    enum hr_status status = loop_create(&lane->front.loop, err);
    if (status == HR_OK)
        status = front_open(&lane->front, err);
    lane->is_open = status == HR_OK;
    return status;
}

static enum hr_status open_door(struct server *server, struct door *door,
                                const struct protocol *protocol, const char *listen,
                                struct hr_error *err)
{
    *door = (struct door){.server = server, .protocol = protocol};
    if (!is_on(listen))
        return HR_OK;
    struct address address;
    enum hr_status status = address_resolve(listen, &address, err);
    if (status == HR_OK)
        status = listener_open(server->lanes[0].front.loop, &address, &listener_handler, door,
                               &door->listener, err);
    if (status != HR_OK)
        return status;
    door->address = address_format(listener_address(door->listener));
    door->port = address_port(listener_address(door->listener));
    door->is_exposed = !address_is_loopback(&address);
    return HR_OK;
}

static enum hr_status open_http(struct server *server, struct hr_error *err)
{
    struct http_lane *http = &server->http;
    if (!is_on(server->settings->http_listen))
        return HR_OK;
    http->front = (struct http_front){.tls = server->tls,
                                      .process = &server->process,
                                      .settings = server->settings,
                                      .logger = server->logger,
                                      .iggy_port = server->iggy.port,
                                      .others = &server->lanes[0].front,
                                      .connections_max = server->connections_max,
                                      .turned_away = &server->turned_away,
                                      .admit = admit_http,
                                      .departed = departed_http,
                                      .stopped = stopped_http};
    struct address address;
    enum hr_status status = address_resolve(server->settings->http_listen, &address, err);
    if (status == HR_OK)
        status = loop_create(&http->front.loop, err);
    if (status == HR_OK)
        status = http_front_open(&http->front, &address, err);
    http->is_open = status == HR_OK;
    if (http->is_open)
        http->address = address_format(&http->front.address);
    return status;
}

/* On standard output, to keep it out of the log. */
static void show_root_password(const char *username, const char *password)
{
    (void)printf("This is shown only once. The generated password for user '%s': %s\n", username,
                 password);
    (void)fflush(stdout);
}

static enum hr_status open_broker(struct server *server, struct hr_error *err)
{
    const struct server_settings *settings = server->settings;
    bool is_exposed = server->iggy.is_exposed || server->kafka.is_exposed ||
                      (server->http.is_open && !address_is_loopback(&server->http.front.address));
    bool chose_it = settings->root_password != NULL &&
                    strcmp(settings->root_password, SERVER_DEV_PASSWORD) == 0;
    struct broker_config config = {
        .disk = server->disk,
        .logger = server->logger,
        .limits = {.sync_interval_us = settings->storage_sync_interval_us,
                   .unsynced_bytes_max = settings->storage_max_unsynced_bytes,
                   .cached_bytes_max = settings->storage_max_cached_bytes,
                   .free_bytes_min = settings->storage_min_free_bytes,
                   .open_files_max = (size_t)server->open_files_max},
        .retention_interval_us = settings->retention_interval_us,
        .handover_timeout_us = settings->groups_handover_timeout_us,
        .session_timeout_us = settings->sessions_timeout_us,
        .sessions_max = settings->sessions_max,
        .resource_changes_max = settings->change_log_resource_capacity,
        .activity_changes_max = settings->change_log_activity_capacity,
        .keyring = &settings->keyring,
        .keeps_verifiers = settings->kafka_scram,
        .root_username = settings->root_username,
        .root_password = settings->root_password,
        .show_root_password = show_root_password,
        .unsafe_root_password = is_exposed && !chose_it ? SERVER_DEV_PASSWORD : NULL,
    };
    enum hr_status status = broker_open(&config, &server->broker, err);
    if (status != HR_OK)
        error_prefix(err, "open the data directory %s", settings->data_dir);
    return status;
}

static bool lets_others(const char *dir, const char *name, mode_t right)
{
    char path[PATH_MAX];
    struct stat found;
    (void)snprintf(path, sizeof path, "%s/%s", dir, name);
    return stat(path, &found) == 0 && (found.st_mode & right) != 0;
}

/* All that we create is private, but a copy of it need not be. */
static void warn_if_exposed(const struct server *server)
{
    const char *dir = server->settings->data_dir;
    if (lets_others(dir, ".", S_IXOTH) &&
        (lets_others(dir, "catalog.db", S_IROTH) || lets_others(dir, "logs", S_IXOTH)))
        logger_warn(server->logger, "every user can read the data directory; run chmod 700 on %s",
                    dir);
}

/* What is quick to fail comes first, before anything is written or a password is shown. */
static enum hr_status start(struct server *server, struct hr_error *err)
{
    const struct server_settings *settings = server->settings;
    enum hr_status status = share_descriptors(server, err);
    if (status == HR_OK && settings->tls_cert_file != NULL)
        status = tls_context_for_server(settings->tls_cert_file, settings->tls_key_file,
                                        &server->tls, err);
    if (status == HR_OK)
        status = disk_posix_open(settings->data_dir, &server->disk, err);
    for (size_t i = 0; status == HR_OK && i < server->lane_count; i++)
        status = open_lane(server, &server->lanes[i], err);
    if (status == HR_OK)
        status = open_door(server, &server->iggy, &iggy_protocol, settings->listen, err);
    if (status == HR_OK)
        status = open_door(server, &server->kafka, &kafka_protocol, settings->kafka_listen, err);
    if (status == HR_OK)
        status = open_http(server, err);
    if (status == HR_OK)
        status = open_broker(server, err);
    if (status == HR_OK)
        warn_if_exposed(server);
    struct http_lane *http = &server->http;
    if (status == HR_OK && http->is_open) {
        http->front.broker = server->broker;
        status = workers_start_thread("http", run_loop, http->front.loop, &http->thread, err);
        http->is_running = status == HR_OK;
    }
    /* The first lane, which accepts, goes last. */
    for (size_t i = server->lane_count; status == HR_OK && i-- > 0;) {
        struct lane *lane = &server->lanes[i];
        lane->front.broker = server->broker;
        lane->front.http_port = http->is_open ? address_port(&http->front.address) : 0;
        status = workers_start_thread("loop", run_loop, lane->front.loop, &lane->thread, err);
        lane->is_running = status == HR_OK;
    }
    return status;
}

enum hr_status server_start(const struct server_settings *settings, const struct logger *logger,
                            struct server **out, struct hr_error *err)
{
    size_t lane_count = count_lanes(settings);
    struct server *server = calloc(1, sizeof *server + lane_count * sizeof(struct lane));
    if (server == NULL)
        return error_no_memory(err);
    server->settings = settings;
    server->logger = logger;
    server->lane_count = lane_count;
    process_init(&server->process);
    enum hr_status status = start(server, err);
    if (status != HR_OK) {
        struct hr_error also;
        if (server_stop(server, &also) != HR_OK)
            logger_error(logger, "%s", also.message);
        return status;
    }
    logger_info(logger, "Headrace " HEADRACE_VERSION " has its data in %s", settings->data_dir);
    if (server_http_address(server) != NULL)
        logger_info(logger, "listening for HTTP on %s%s", server->http.address.text,
                    server->tls != NULL ? " with TLS" : "");
    if (server_kafka_address(server) != NULL)
        logger_info(logger, "listening for Kafka clients on %s%s", server->kafka.address.text,
                    server->tls != NULL ? " with TLS" : "");
    if (server_iggy_address(server) != NULL)
        logger_info(logger, "listening for Iggy clients on %s%s", server->iggy.address.text,
                    server->tls != NULL ? " with TLS" : "");
    *out = server;
    return HR_OK;
}

/* Opening a pipe again would wait for a writer, perhaps for ever. */
static bool is_pipe(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISFIFO(found.st_mode);
}

enum hr_status server_reload_tls(struct server *server, struct hr_error *err)
{
    const struct server_settings *settings = server->settings;
    if (is_pipe(settings->tls_cert_file) || is_pipe(settings->tls_key_file))
        return error_set(err, HR_TLS, "the TLS certificate or key came from a pipe");
    struct tls_context *fresh = NULL;
    enum hr_status status =
        tls_context_for_server(settings->tls_cert_file, settings->tls_key_file, &fresh, err);
    if (status == HR_OK && server->http.is_open)
        status = http_front_renew_certificate(&server->http.front, fresh, err);
    if (status == HR_OK)
        tls_context_swap(server->tls, fresh);
    tls_context_free(fresh);
    return status;
}

const char *server_iggy_address(const struct server *server)
{
    return server->iggy.port != 0 ? server->iggy.address.text : NULL;
}

const char *server_kafka_address(const struct server *server)
{
    return server->kafka.port != 0 ? server->kafka.address.text : NULL;
}

const char *server_http_address(const struct server *server)
{
    return server->http.is_open ? server->http.address.text : NULL;
}

enum hr_status server_stop(struct server *server, struct hr_error *err)
{
    struct http_lane *http = &server->http;
    if (http->is_running)
        executor_post(loop_executor(http->front.loop), &http->stop, stop_http);
    else if (http->is_open)
        stop_http(&http->stop);
    struct lane *end = server->lanes + server->lane_count;
    if (server->lanes[0].is_running)
        executor_post(loop_executor(server->lanes[0].front.loop), &server->stop, stop_all_lanes);
    else
        stop_all_lanes(&server->stop);
    for (struct lane *lane = server->lanes; lane < end; lane++) {
        if (lane->is_running)
            pthread_join(lane->thread, NULL);
        else if (lane->is_open)
            loop_run(lane->front.loop);
    }
    if (http->is_running)
        pthread_join(http->thread, NULL);
    else if (http->is_open)
        loop_run(http->front.loop);
    /* The broker first: one of its threads may still be inside the post that ended a loop's work.
     */
    enum hr_status status = server->broker != NULL ? broker_close(server->broker, err) : HR_OK;
    for (struct lane *lane = server->lanes; lane < end; lane++)
        loop_destroy(lane->front.loop);
    loop_destroy(http->front.loop);
    disk_posix_close(server->disk);
    tls_context_free(server->tls);
    process_destroy(&server->process);
    free(server);
    return status;
}
