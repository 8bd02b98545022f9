/* Replies in the client: the real library makes a call over loopback, and a thread of this process
 * plays the server from the input. The seeds are what the real server answers.
 *
 * Every call ends. One that fails leaves no result, and a result outlives the client. Polled
 * messages have right checksums and rising offsets.
 *
 * The first byte picks the call. A part is a reply: a u8 of flags, a u16 status and a body. */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <headrace/headrace.h>

#include "base/clock.h"
#include "fuzz/samples.h"
#include "fuzz/stage.h"
#include "model/iggy_batch.h"
#include "net/address.h"
#include "wire/iggy/extensions.h"

enum { UNSEALED = 1, RAW = 2 /* the body is all that is sent */ };
enum { POLL_PREFIX_BYTES = 16, POLL_COUNT = 8 };

enum call {
    CALL_LOGIN,
    CALL_POLL,
    CALL_SEND,
    CALL_STREAM,
    CALL_STREAMS,
    CALL_TOPIC,
    CALL_TOPICS,
    CALL_CREATE_TOPIC,
    CALL_GROUP,
    CALL_GROUPS,
    CALL_OFFSET,
    CALL_USER,
    CALL_USERS,
    CALL_CREATE_TOKEN,
    CALL_TOKENS,
    CALL_STATS,
    CALL_CONNECTION,
    CALL_CONNECTIONS,
    CALL_OPTIONS,
    CALL_KAFKA_NAME,
    CALL_KAFKA_GROUP,
    CALL_KAFKA_GROUPS,
    CALL_CHANGES,
    CALL_BARRIERS,
    CALL_CUTS,
    CALL_LOCATE,
    CALL_CLAIM,
    CALL_EXTENTS,
    CALL_BACKUP,
    CALL_COUNT,
};

/* The server. */

struct player {
    enum call call;
    struct bytes parts[8];
    size_t part_count;
    struct talk *real; /* if set, it answers, and `recording` gets the parts */
    struct buffer *recording;
};

static struct {
    int socket;
    char url[96];
    struct hr_runtime *runtime;
} listening;

static void listen_once(void)
{
    if (listening.runtime != NULL)
        return;
    struct hr_error err;
    struct address address;
    struct sockaddr *name = (struct sockaddr *)&address.storage;
    require_ok(address_resolve("127.0.0.1:0", &address, &err));
    listening.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(listening.socket >= 0 && bind(listening.socket, name, address.size) == 0 &&
            listen(listening.socket, 1) == 0 &&
            getsockname(listening.socket, name, &address.size) == 0);
    (void)snprintf(listening.url, sizeof listening.url, "iggy://root:secret@%s",
                   address_format(&address).text);
    require_ok(hr_runtime_create(&listening.runtime, &err));
}

static void reply(int socket, const struct iggy_request_header *request, uint32_t status,
                  struct bytes body)
{
    struct buffer frame = {0};
    buffer_put_zeros(&frame, IGGY_HEADER_BYTES);
    buffer_put(&frame, body.data, body.size);
    require(!frame.failed);
    iggy_reply_header_encode(&(struct iggy_reply_header){.size = (uint32_t)frame.size,
                                                         .number = request->number,
                                                         .operation = request->operation,
                                                         .status = status},
                             frame.data);
    stage_send(socket, buffer_bytes(&frame));
    buffer_free(&frame);
}

static void put_welcome(struct buffer *out)
{
    sample_spell(out, "4:0 4:0 8:1 4:11264 '" EXTENSIONS_CONTEXT " 8:-1");
}

static void relay(struct player *player, int socket, struct bytes frame)
{
    struct iggy_request_header request = iggy_request_header_decode(frame.data);
    struct talk *real = player->real;
    talk_say(real, request.operation, request.code,
             (struct bytes){frame.data + IGGY_HEADER_BYTES, frame.size - IGGY_HEADER_BYTES});
    require(talk_hear(real) && real->is_success);
    struct bytes body = {real->frame.data + IGGY_HEADER_BYTES,
                         real->frame.size - IGGY_HEADER_BYTES};
    buffer_put_zeros(player->recording, 3);
    seed_put_part(player->recording, body);
    reply(socket, &request, 0, body);
}

static void play_part(int socket, const struct iggy_request_header *request, struct bytes part)
{
    uint8_t flags = fuzz_byte(&part);
    uint32_t status = fuzz_byte(&part);
    status |= (uint32_t)fuzz_byte(&part) << 8;
    struct reader r = reader_of(part);
    reader_bytes(&r, POLL_PREFIX_BYTES);
    if (request->code == IGGY_POLL && (flags & (UNSEALED | RAW)) == 0)
        for (struct bytes batches = reader_rest(&r); batches.size > 0;)
            batches = seal_iggy_batch(batches);
    if ((flags & RAW) != 0) {
        stage_send(socket, part);
        shutdown(socket, SHUT_WR);
    } else {
        reply(socket, request, status, part);
    }
}

static void *play(void *argument)
{
    struct player *player = argument;
    int socket = accept4(listening.socket, NULL, NULL, SOCK_CLOEXEC);
    /* A reset, or the ports would run out while they wait. */
    require(socket >= 0 && setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                                      sizeof(struct linger)) == 0);
    struct buffer frame = {0};
    for (size_t played = 0; stage_hear_iggy(socket, &frame);) {
        struct iggy_request_header request = iggy_request_header_decode(frame.data);
        if (request.operation == IGGY_OP_LOGIN && player->call != CALL_LOGIN) {
            frame.size = 0;
            put_welcome(&frame);
            reply(socket, &request, 0, buffer_bytes(&frame));
        } else if (player->real != NULL) {
            relay(player, socket, buffer_bytes(&frame));
        } else if (played < player->part_count) {
            play_part(socket, &request, player->parts[played++]);
        } else {
            break;
        }
    }
    buffer_free(&frame);
    close(socket);
    return NULL;
}

/* The client. */

static enum hr_status poll_topic(struct hr_client *client, struct hr_topic_ref topic)
{
    struct hr_poll_options options = {.struct_size = sizeof options, .count = POLL_COUNT};
    struct hr_polled *polled = NULL;
    enum hr_status status = hr_poll(client, topic, &options, &polled, NULL);
    if (status != HR_OK)
        return status;
    uint32_t count = 0;
    uint64_t next = 0;
    for (const struct hr_polled_message *message; (message = hr_polled_next(polled)); count++) {
        require(message->offset >= next);
        next = message->offset + 1;
        struct bytes frame = {(const uint8_t *)message->payload - IGGY_MESSAGE_HEADER_BYTES,
                              IGGY_MESSAGE_HEADER_BYTES + message->payload_size +
                                  message->headers.size};
        require(iggy_message_checksum(frame) == message->checksum);
        struct hr_pairs headers = message->headers;
        size_t left = headers.size;
        for (struct hr_pair pair; hr_pairs_next(&headers, &pair); left = headers.size)
            require(headers.size < left);
    }
    require(count == hr_polled_count(polled) && count <= POLL_COUNT);
    hr_polled_free(polled);
    return HR_OK;
}

static enum hr_status send_one(struct hr_client *client, struct hr_topic_ref topic)
{
    struct hr_error err;
    struct hr_batch *batch = NULL;
    struct hr_message message = {.struct_size = sizeof message, .payload = "m", .payload_size = 1};
    require_ok(hr_batch_create(&batch, &err));
    require_ok(hr_batch_add(batch, &message, &err));
    struct hr_receipt receipt;
    enum hr_status status = hr_send(client, topic, NULL, batch, &receipt, NULL);
    hr_batch_free(batch);
    return status;
}

static enum hr_status back_up(struct hr_client *client)
{
    struct hr_backup *backup = NULL;
    enum hr_status status = hr_backup_begin(client, "b", &backup, NULL);
    if (status != HR_OK)
        return status;
    const struct hr_backup_info *info = hr_backup_describe(backup);
    fuzz_copy((struct bytes){info->catalog, info->catalog_size});
    fuzz_copy((struct bytes){info->offsets, info->offsets_size});
    uint32_t count = 0;
    for (const struct hr_backup_log_info *log = info->logs; log != NULL; log = log->next, count++)
        fuzz_copy((struct bytes){log->sources, log->sources_size});
    require(count == info->log_count);
    return hr_backup_end(backup, NULL);
}

static enum hr_status get_kafka_name(struct hr_client *client, struct hr_topic_ref topic)
{
    char name[HR_KAFKA_NAME_CAPACITY];
    memset(name, 'x', sizeof name);
    enum hr_status status = hr_topic_kafka_name(client, topic, name, NULL);
    require(status != HR_OK || memchr(name, '\0', sizeof name) != NULL);
    return status;
}

union result {
    const void *any;
    const struct hr_stream_info *stream;
    const struct hr_topic_info *topic;
    const struct hr_group_info *group;
    const struct hr_user_info *user;
    const struct hr_token_info *token;
    const struct hr_stats_info *stats;
    const struct hr_connection_info *connection;
    const struct hr_option_info *option;
    const struct hr_kafka_group_info *kafka_group;
    const struct hr_changes_info *changes;
    const struct hr_barrier_info *barrier;
    const struct hr_cut_info *cut;
    const struct hr_cut_location_info *location;
    const struct hr_checkpoint_info *checkpoint;
    const struct hr_topic_extents_info *extents;
};

// clang-format off
static enum hr_status make_call(enum call call, struct hr_client *client, union result *out)
{
    struct hr_topic_ref topic = hr_topic_by_name("s", "t");
    struct hr_consumer_ref consumer = {hr_by_name("c"), false};
    struct hr_changes_query changes = {.struct_size = sizeof changes, .limit = 20};
    struct hr_cut_list_options cuts = {.struct_size = sizeof cuts, .with_consumers = true};
    struct hr_claim_options claim = {.struct_size = sizeof claim, .source = "source"};
    struct hr_token token;
    switch (call) {
    case CALL_POLL:         return poll_topic(client, topic);
    case CALL_SEND:         return send_one(client, topic);
    case CALL_STREAM:       return hr_stream_get(client, hr_by_name("e"), &out->stream, NULL);
    case CALL_STREAMS:      return hr_stream_list(client, &out->stream, NULL);
    case CALL_TOPIC:        return hr_topic_get(client, topic, &out->topic, NULL);
    case CALL_TOPICS:       return hr_topic_list(client, topic.stream, &out->topic, NULL);
    case CALL_CREATE_TOPIC: return hr_topic_create(client, topic.stream, "new", NULL, &(uint32_t){0}, NULL);
    case CALL_GROUP:        return hr_group_get(client, topic, hr_by_name("g"), &out->group, NULL);
    case CALL_GROUPS:       return hr_group_list(client, topic, &out->group, NULL);
    case CALL_OFFSET:       return hr_offset_get(client, topic, consumer, 0, &(uint64_t){0}, NULL);
    case CALL_USER:         return hr_user_get(client, hr_by_name("ann"), &out->user, NULL);
    case CALL_USERS:        return hr_user_list(client, &out->user, NULL);
    case CALL_CREATE_TOKEN: return hr_token_create(client, "new", 0, &token, NULL);
    case CALL_TOKENS:       return hr_token_list(client, &out->token, NULL);
    case CALL_STATS:        return hr_server_stats(client, &out->stats, NULL);
    case CALL_CONNECTION:   return hr_connection_get_own(client, &out->connection, NULL);
    case CALL_CONNECTIONS:  return hr_connection_list(client, &out->connection, NULL);
    case CALL_OPTIONS:      return hr_option_list(client, HR_OPTIONS_OF_STREAM, &out->option, NULL);
    case CALL_KAFKA_NAME:   return get_kafka_name(client, topic);
    case CALL_KAFKA_GROUP:  return hr_kafka_group_get(client, "k", NULL, &out->kafka_group, NULL);
    case CALL_KAFKA_GROUPS: return hr_kafka_group_list(client, NULL, &out->kafka_group, NULL);
    case CALL_CHANGES:      return hr_metadata_changes(client, &changes, &out->changes, NULL);
    case CALL_BARRIERS:     return hr_barrier_describe(client, NULL, &out->barrier, NULL);
    case CALL_CUTS:         return hr_cut_list(client, "b", &cuts, &out->cut, NULL);
    case CALL_LOCATE:       return hr_cut_locate(client, hr_cut_by_epoch("b", 1), topic, &out->location, NULL);
    case CALL_CLAIM:        return hr_checkpoint_claim(client, topic, &claim, &out->checkpoint, NULL);
    case CALL_EXTENTS:      return hr_topic_extents(client, topic, &out->extents, NULL);
    case CALL_BACKUP:       return back_up(client);
    default:                return HR_OK;
    }
}
// clang-format on

static void check_result(enum call call, union result result)
{
    uint32_t count = 0;
    if (call == CALL_STREAM || call == CALL_STREAMS) {
        for (const struct hr_stream_info *stream = result.stream; stream; stream = stream->next) {
            require(stream->name != NULL);
            fuzz_copy((struct bytes){stream->options.encoded, stream->options.size});
        }
    } else if (call == CALL_TOPIC) {
        require(result.topic != NULL && result.topic->name != NULL);
        for (const struct hr_partition_info *at = result.topic->partitions; at; at = at->next)
            count++;
        require(count == result.topic->partition_count);
    } else if (call == CALL_LOCATE) {
        require(result.location != NULL);
        for (const struct hr_located_partition_info *at = result.location->partitions; at;
             at = at->next)
            require(at->id == count++);
        require(count == result.location->partition_count);
    } else if (call == CALL_CUTS) {
        for (const struct hr_cut_info *cut = result.cut; cut != NULL; cut = cut->next)
            require(cut->epoch > 0 && (cut->next == NULL || cut->next->epoch > cut->epoch));
    }
}

static bool perform(struct player *player)
{
    listen_once();
    pthread_t thread;
    require(pthread_create(&thread, NULL, play, player) == 0);
    /* Only a reply that asks for the request again makes the client wait. */
    struct hr_client_options options = {.struct_size = sizeof options,
                                        .runtime = listening.runtime,
                                        .connect_timeout_us = 600 * SECOND_US,
                                        .request_timeout_us = 600 * SECOND_US,
                                        .heartbeat_interval_us = HR_UNLIMITED,
                                        .no_reconnect = true};
    struct hr_client *client = NULL;
    union result result = {0};
    enum hr_status status = hr_client_connect(listening.url, &options, &client, NULL);
    require(status == HR_OK || player->call == CALL_LOGIN);
    if (status == HR_OK) {
        status = make_call(player->call, client, &result);
        require(hr_client_close(client) == HR_OK);
    }
    pthread_join(thread, NULL);
    require(status == HR_OK || result.any == NULL);
    if (status == HR_OK)
        check_result(player->call, result);
    hr_info_free(result.any);
    return status == HR_OK;
}

bool fuzz_run(struct bytes input)
{
    struct player player = {.call = fuzz_byte(&input) % CALL_COUNT};
    while (input.size > 0 && player.part_count < ARRAY_LENGTH(player.parts))
        player.parts[player.part_count++] = fuzz_part(&input);
    return perform(&player);
}

void fuzz_sow(struct seeds *seeds)
{
    struct buffer *seed = seed_add(seeds, CALL_LOGIN);
    buffer_put_zeros(seed, 3);
    put_welcome(seed);

    uint8_t eviction[IGGY_HEADER_BYTES];
    iggy_eviction_encode((struct u128){0}, IGGY_EVICT_STALE_CLIENT, eviction);
    seed = seed_add_refused(seeds, CALL_STATS);
    sample_spell(seed, "1:2 2:0");
    buffer_put(seed, eviction, sizeof eviction);
    sample_spell(seed_add_refused(seeds, CALL_TOPIC), "1:0 2:41 'explained");

    struct stage *stage = stage_open(DOOR_IGGY);
    struct talk real;
    require(talk_open(&real, stage, IGGY_0_9));
    talk_ask(&real, IGGY_OP_JOIN_GROUP, 0, "@s @t @g");
    for (enum call call = CALL_POLL; call < CALL_COUNT; call++)
        require(perform(
            &(struct player){.call = call, .real = &real, .recording = seed_add(seeds, call)}));
    talk_close(&real);
    stage_close(stage, false);
}
