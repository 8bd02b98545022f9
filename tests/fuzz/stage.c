#include "fuzz/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/big_endian.h"
#include "fuzz/files.h"
#include "fuzz/samples.h"
#include "rig/broker_rig.h"
#include "server/front.h"
#include "server/http/front.h"
#include "server/http/peer.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/extensions.h"

enum { MOMENT_MS = 20 };
enum { INCARNATION_AT = 200, OWNER_GENERATION_AT = 208 };

struct stage {
    struct broker_rig *rig;
    struct front front;
    struct http_front http;
    bool has_http;
    unsigned fronts_left;
    uint64_t clients;
    struct task stop;
    pthread_t thread;
};

/* What every stage shares, which the first one makes. */
static struct {
    struct sim *files;
    struct secret_text token;
    struct server_settings settings;
    struct process process;
    struct address loopback;
} original;

/* The server. */

static void departed(struct front *front)
{
    (void)front;
}

static const _Atomic uint64_t none_turned_away;

static bool admit_http(struct http_front *front, const struct address *remote)
{
    (void)front, (void)remote;
    return true;
}

static void departed_http(struct http_front *front)
{
    (void)front;
}

static void note_stopped(struct stage *stage)
{
    if (--stage->fronts_left == 0)
        loop_stop(stage->front.loop);
}

static void stopped(struct front *front)
{
    note_stopped(CONTAINER_OF(front, struct stage, front));
}

static void stopped_http(struct http_front *front)
{
    note_stopped(CONTAINER_OF(front, struct stage, http));
}

static void *run_loop(void *loop)
{
    loop_run(loop);
    return NULL;
}

static struct broker_rig *create_rig(void)
{
    struct hr_error err;
    struct broker_rig *rig = broker_rig_create();
    rig->config.keeps_verifiers = true;
    require_ok(keyring_add(&rig->keyring, &(struct secret_key){{1}}, &err));
    return rig;
}

static struct stage *start(struct broker_rig *rig, bool has_http)
{
    struct hr_error err;
    struct stage *stage = calloc(1, sizeof *stage);
    require(stage != NULL);
    *stage = (struct stage){.rig = rig, .has_http = has_http, .fronts_left = 1U + has_http};
    require_ok(broker_open(&rig->config, &rig->broker, &err));
    struct loop *loop = NULL;
    require_ok(loop_create(&loop, &err));
    stage->front = (struct front){.loop = loop,
                                  .broker = rig->broker,
                                  .process = &original.process,
                                  .settings = &original.settings,
                                  .logger = rig->config.logger,
                                  .departed = departed,
                                  .stopped = stopped};
    stage->http = (struct http_front){.loop = loop,
                                      .broker = rig->broker,
                                      .process = &original.process,
                                      .settings = &original.settings,
                                      .logger = rig->config.logger,
                                      .turned_away = &none_turned_away,
                                      .admit = admit_http,
                                      .departed = departed_http,
                                      .stopped = stopped_http};
    require_ok(front_open(&stage->front, &err));
    if (has_http)
        require_ok(http_front_open(&stage->http, &original.loopback, &err));
    require(pthread_create(&stage->thread, NULL, run_loop, loop) == 0);
    return stage;
}

static void stop_fronts(struct task *task)
{
    struct stage *stage = CONTAINER_OF(task, struct stage, stop);
    front_stop(&stage->front);
    if (stage->has_http)
        http_front_stop(&stage->http);
}

static void close_broker(struct broker_rig *rig)
{
    struct hr_error err;
    require_ok(broker_close(rig->broker, &err));
    rig->broker = NULL;
}

static void stop(struct stage *stage)
{
    executor_post(loop_executor(stage->front.loop), &stage->stop, stop_fronts);
    pthread_join(stage->thread, NULL);
    close_broker(stage->rig);
    loop_destroy(stage->front.loop);
    free(stage);
}

/* The original. */

static void copy_file(void *to, const char *path, struct bytes content)
{
    files_put(sim_disk(to), path, content);
}

static void produce(struct stage *stage)
{
    /* Version 3, with acks=1, to partition 0 of "s.t". */
    static const char head[] = "\0\0\0\0"
                               "\0\0\0\3\0\0\0\0\0\0"
                               "\xff\xff\0\1\0\0\0\0"
                               "\0\0\0\1\0\3s.t\0\0\0\1\0\0\0\0"
                               "\0\0\0";
    enum { ERROR_AT = 25 };
    struct buffer frame = {0};
    buffer_put(&frame, head, sizeof head);
    sample_kafka_batch(CODEC_LZ4, &frame);
    require(!frame.failed);
    store_be(frame.data, 4, (int64_t)frame.size - 4);
    store_be(frame.data + sizeof head - 4, 4, (int64_t)(frame.size - sizeof head));
    int socket = stage_connect(stage, DOOR_KAFKA);
    stage_send(socket, buffer_bytes(&frame));
    require(stage_hear_kafka(socket, &frame) && load_be(frame.data + ERROR_AT, 2) == 0);
    close(socket);
    buffer_free(&frame);
}

static void furnish(struct stage *stage)
{
    struct talk talk;
    require(talk_open(&talk, stage, IGGY_0_9));
    talk_ask(&talk, IGGY_OP_CREATE_TOPIC, 0, "@s 4:2 't");
    talk_ask(&talk, IGGY_OP_CREATE_TOPIC, 0, "@s 4:1 'copy kafka_sync=on");
    talk_ask(&talk, IGGY_OP_CREATE_TOPIC, 0, "@s 4:1 'keyed cleanup_policy=compact");
    talk_ask(&talk, IGGY_OP_CREATE_GROUP, 0, "@s @t 'g");
    talk_ask(&talk, IGGY_OP_CREATE_STREAM, 0,
             "'e encryption_key=AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=");
    talk_ask(&talk, IGGY_OP_CREATE_TOPIC, 0, "@e 4:1 't");
    talk_ask(&talk, IGGY_OP_CREATE_USER, 0, "'ann 'secret 1:1 1:1 ( 10:1 1:0 )");
    talk_ask(&talk, IGGY_OP_SEND, 0, "( @s @t 1:2 1:4 4:0 4:3 ) iggy");
    talk_ask(&talk, IGGY_OP_SEND, 0, "( @s @t 1:2 1:4 4:1 4:3 ) iggy");
    talk_ask(&talk, IGGY_OP_SEND, 0, "( @e @t 1:2 1:4 4:0 4:3 ) iggy");
    produce(stage);
    talk_ask(&talk, IGGY_OP_STORE_OFFSET, 0, "1:1 @c @s @t 1:1 4:0 8:0 1:0");
    talk_ask(&talk, IGGY_OP_READ, EXTENSION_COMMIT_KAFKA_OFFSETS, "'k @s @t 4:0 8:1");
    talk_ask(&talk, IGGY_OP_READ, EXTENSION_DEFINE_BARRIER, "'b 8:0 4:10 1:0 4:1 @s @t");
    talk_ask(&talk, IGGY_OP_READ, EXTENSION_TRIGGER_BARRIER, "'b");
    talk_close(&talk);
}

static void make_original(void)
{
    struct hr_error err;
    require(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    struct broker_rig *rig = create_rig();
    enum settings_request request;
    struct settings_input input = {.arguments = (char *[]){"--dev", "--kafka-scram", NULL},
                                   .environment = (char *[]){NULL},
                                   .logger = rig->config.logger};
    require_ok(server_settings_load(&input, &original.settings, &request, &err));
    require_ok(address_resolve("127.0.0.1:0", &original.loopback, &err));
    process_init(&original.process);

    require(broker_rig_open(rig) == HR_OK);
    original.token = rig->token;
    broker_rig_close(rig);
    struct stage *stage = start(rig, false);
    furnish(stage);
    stop(stage);
    original.files = sim_create();
    files_walk(sim_disk(rig->sim), copy_file, original.files);
    broker_rig_free(rig);
}

struct stage *stage_open(enum door door)
{
    if (original.files == NULL)
        make_original();
    struct broker_rig *rig = create_rig();
    files_walk(sim_disk(original.files), copy_file, rig->sim);
    return start(rig, door == DOOR_HTTP);
}

void stage_close(struct stage *stage, bool restarts)
{
    struct hr_error err;
    struct broker_rig *rig = stage->rig;
    stop(stage);
    if (restarts) {
        transcript_clear(&rig->transcript);
        rig->transcript.logger.level = LOGGER_ERROR;
        require_ok(broker_open(&rig->config, &rig->broker, &err));
        close_broker(rig);
        transcript_print(&rig->transcript);
        require(rig->transcript.text.size == 0);
    }
    broker_rig_free(rig);
}

const char *stage_token(void)
{
    return original.token.text;
}

/* Connections. */

struct arrival {
    struct task task;
    struct stage *stage;
    enum door door;
    int socket;
};

static void adopt(struct task *task)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    struct stage *stage = arrival->stage;
    if (arrival->door == DOOR_HTTP)
        http_peer_accept(&stage->http, arrival->socket, &original.loopback);
    else
        front_adopt(&stage->front, arrival->door == DOOR_IGGY ? &iggy_protocol : &kafka_protocol,
                    arrival->socket, &original.loopback);
    free(arrival);
}

int stage_connect(struct stage *stage, enum door door)
{
    int pair[2];
    struct arrival *arrival = malloc(sizeof *arrival);
    require(arrival != NULL && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    require(fcntl(pair[1], F_SETFL, O_NONBLOCK) == 0);
    *arrival = (struct arrival){.stage = stage, .door = door, .socket = pair[1]};
    executor_post(loop_executor(stage->front.loop), &arrival->task, adopt);
    return pair[0];
}

void stage_send(int socket, struct bytes bytes)
{
    for (struct reader r = reader_of(bytes); r.left > 0;) {
        ssize_t count = TEMP_FAILURE_RETRY(send(socket, r.next, r.left, MSG_NOSIGNAL));
        reader_bytes(&r, count > 0 ? (size_t)count : r.left);
    }
}

bool stage_stirs(int socket)
{
    struct pollfd wanted = {.fd = socket, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, fuzz_is_seed() ? -1 : MOMENT_MS)) > 0;
}

/* False if the connection ends before a frame has begun. */
static bool read_up_to(int socket, struct buffer *out, size_t size)
{
    require(size >= out->size && size <= IGGY_FRAME_BYTES_MAX);
    require(buffer_reserve(out, size - out->size));
    while (out->size < size) {
        ssize_t count = TEMP_FAILURE_RETRY(read(socket, out->data + out->size, size - out->size));
        require(count > 0 || out->size == 0);
        if (count <= 0)
            return false;
        out->size += (size_t)count;
    }
    return true;
}

bool stage_hear_iggy(int socket, struct buffer *out)
{
    out->size = 0;
    return read_up_to(socket, out, IGGY_HEADER_BYTES) &&
           read_up_to(socket, out, iggy_frame_size(out->data));
}

bool stage_hear_kafka(int socket, struct buffer *out)
{
    out->size = 0;
    return read_up_to(socket, out, 4) && read_up_to(socket, out, 4 + (size_t)load_be(out->data, 4));
}

/* Iggy's protocol. */

bool talk_open(struct talk *talk, struct stage *stage, enum iggy_dialect dialect)
{
    *talk = (struct talk){
        .socket = stage_connect(stage, DOOR_IGGY), .dialect = dialect, .client = ++stage->clients};
    struct buffer body = {0};
    buffer_put_u32(&body, dialect);
    sample_spell(&body, dialect == IGGY_0_9 ? "'fuzz '1" : "'fuzz '1 32:1");
    buffer_put_sized8(&body, bytes_of_text(stage_token()));
    buffer_put_sized32(&body, bytes_of_text(EXTENSIONS_CONTEXT));
    talk_say(talk, IGGY_OP_LOGIN, 0, buffer_bytes(&body));
    buffer_free(&body);
    return talk_hear(talk) && talk->is_success;
}

void talk_close(struct talk *talk)
{
    close(talk->socket);
    buffer_free(&talk->frame);
}

void talk_say(struct talk *talk, uint8_t operation, uint32_t code, struct bytes body)
{
    struct buffer frame = {0};
    buffer_put_zeros(&frame, IGGY_HEADER_BYTES);
    buffer_put(&frame, body.data, body.size);
    require(!frame.failed);
    iggy_request_header_encode(&(struct iggy_request_header){.size = (uint32_t)frame.size,
                                                             .client.low = talk->client,
                                                             .number = ++talk->number,
                                                             .operation = operation,
                                                             .session = talk->session,
                                                             .code = code},
                               frame.data);
    /* The encoder is our client's, which has no use for these. */
    store_u64(frame.data + INCARNATION_AT, talk->incarnation);
    store_u64(frame.data + OWNER_GENERATION_AT, talk->owner_generation);
    stage_send(talk->socket, buffer_bytes(&frame));
    buffer_free(&frame);
}

bool talk_hear(struct talk *talk)
{
    if (!stage_hear_iggy(talk->socket, &talk->frame))
        return false;
    struct reader r = reader_of(buffer_bytes(&talk->frame));
    const uint8_t *header = reader_bytes(&r, IGGY_HEADER_BYTES).data;
    talk->reply = iggy_reply_header_decode(header);
    talk->is_eviction = iggy_frame_kind(header) == IGGY_FRAME_EVICTION;
    require(talk->is_eviction || iggy_frame_kind(header) == IGGY_FRAME_REPLY);
    talk->is_success = !talk->is_eviction && talk->reply.status == 0 &&
                       (!iggy_reply_has_result(talk->reply.operation) || iggy_hear_result(&r) == 0);
    talk->body = (struct bytes){r.next, r.left};
    if (talk->is_success && talk->reply.operation == IGGY_OP_LOGIN)
        talk->session = iggy_hear_login(&r).session;
    require(!r.failed);
    return true;
}

struct bytes talk_ask(struct talk *talk, uint8_t operation, uint32_t code, const char *words)
{
    struct buffer body = {0};
    sample_spell(&body, words);
    talk_say(talk, operation, code, buffer_bytes(&body));
    buffer_free(&body);
    require(talk_hear(talk));
    if (!talk->is_success)
        fuzz_fail(__FILE__, __LINE__, words, fuzz_text(talk->body));
    return talk->body;
}
