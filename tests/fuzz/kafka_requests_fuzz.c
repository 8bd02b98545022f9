/* Kafka's requests, through a real connection, the codec, the handlers and the broker.
 *
 * What decodes is encoded and decoded to the same. Each reply is of its request and fills its
 * layout exactly, the batches that it serves are whole, and the server can start again.
 *
 * A part is a request without its size: a u8 key, a u8 version and a body. A string "@" in it
 * becomes the member's id from the last JoinGroup. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/big_endian.h"
#include "base/text.h"
#include "fuzz/samples.h"
#include "fuzz/stage.h"
#include "wire/kafka/messages.h"

/* The recursion is as deep as the layouts are nested. */
// NOLINTBEGIN(misc-no-recursion)

enum { RESTARTS = 1, UNSEALED = 2 };
enum { PRODUCE = 0, JOIN = 11, SYNC = 14, HANDSHAKE = 17, VERSIONS = 18, AUTHENTICATE = 36 };
enum { RAW = 255 /* in place of a key: the body is all that is sent */, NEVER = 127 };
enum { REQUESTS_MAX = 8 };

#define LAYOUTS(name) &kafka_##name##_request_layout, &kafka_##name##_response_layout

/* An example has a word for each field of any version. [N] counts an array, and ~ is null. */
// clang-format off
static const struct api {
    uint8_t key, first_flexible_version;
    const struct kafka_layout *request, *response;
    const char *example;
} apis[] = {
    {0, 9, LAYOUTS(produce), "~ 1 1000 [2] s.t [2] 0 plain 1 gzip s.keyed [1] 0 plain"},
    {1, 12, LAYOUTS(fetch), "-1 0 1 9000 0 0 -1 [2] s.t [2] 0 -1 1 -1 -1 5000 1 -1 0 -1 -1 5000 "
                            "e.t [1] 0 -1 0 -1 -1 100 [0] rack"},
    {2, 6, LAYOUTS(list_offsets), "-1 0 [2] s.t [2] 0 -1 1700000000001 1 -1 -1 e.t [1] 0 -1 -2"},
    {3, 9, LAYOUTS(metadata), "[2] s.t new 1 1 1"},
    {8, 8, LAYOUTS(offset_commit), "k -1 '' ~ -1 [1] s.t [1] 0 2 -1 note"},
    {9, 6, LAYOUTS(offset_fetch), "k [1] s.t [2] 0 1 [1] k ~ 0"},
    {10, 3, LAYOUTS(find_coordinator), "k 0 [1] k"},
    {11, 6, LAYOUTS(join_group), "j 10000 0 '' one consumer [1] range topics why"},
    {12, 4, LAYOUTS(heartbeat), "j 1 @ ~"},
    {13, 4, LAYOUTS(leave_group), "j @ [1] @ ~ why"},
    {14, 4, LAYOUTS(sync_group), "j 1 @ ~ consumer range [1] @ partitions"},
    {15, 5, LAYOUTS(describe_groups), "[2] j k 1"},
    {16, 3, LAYOUTS(list_groups), "[1] Empty [1] classic"},
    {17, NEVER, LAYOUTS(sasl_handshake), "SCRAM-SHA-256"},
    {18, 3, LAYOUTS(api_versions), "fuzz 1"},
    {19, 5, LAYOUTS(create_topics), "[2] new 2 1 [0] [2] retention.ms 1000 cleanup.policy compact "
                                    "placed -1 -1 [1] 0 [1] 1 [0] 1000 0"},
    {20, 4, LAYOUTS(delete_topics), "[1] s.t 1000"},
    {21, 2, LAYOUTS(delete_records), "[1] s.t [1] 0 4 1000"},
    {22, 2, LAYOUTS(init_producer_id), "~ 0 -1 -1"},
    {23, 4, LAYOUTS(offset_for_leader_epoch), "-1 [1] s.t [1] 0 -1 2"},
    {32, 4, LAYOUTS(describe_configs), "[2] 2 s.t ~ 4 1 [1] num.partitions 1 1"},
    {33, 2, LAYOUTS(alter_configs), "[1] 2 s.t [1] retention.bytes 2000000000 0"},
    {36, 2, LAYOUTS(sasl_authenticate), "n,,n=root,r=nonce"},
    {37, 2, LAYOUTS(create_partitions), "[1] s.t 3 ~ 1000 0"},
    {42, 2, LAYOUTS(delete_groups), "[1] k"},
    {44, 1, &kafka_incremental_alter_configs_request_layout, &kafka_alter_configs_response_layout,
     "[1] 2 s.t [2] cleanup.policy 2 compact segment.bytes 1 ~ 0"},
    {47, NEVER, LAYOUTS(offset_delete), "k [1] s.t [1] 0"},
    {60, 0, LAYOUTS(describe_cluster), "1 1 0"},
};
// clang-format on

static const struct api *find_api(unsigned key)
{
    for (const struct api *api = apis; api < apis + ARRAY_LENGTH(apis); api++)
        if (api->key == key)
            return api;
    return NULL;
}

static struct kafka_dialect dialect_of(const struct api *api, int version)
{
    return (struct kafka_dialect){(int16_t)version,
                                  api != NULL && version >= api->first_flexible_version};
}

static bool is_in(const struct kafka_field *field, struct kafka_dialect dialect)
{
    return dialect.version >= field->first_version && dialect.version <= field->last_version;
}

/* Of a number, or of the length of anything else. */
static size_t width_of(enum kafka_type type)
{
    static const size_t widths[] = {
        [KAFKA_BOOL] = 1,  [KAFKA_INT8] = 1,   [KAFKA_INT16] = 2,          [KAFKA_INT32] = 4,
        [KAFKA_INT64] = 8, [KAFKA_STRING] = 2, [KAFKA_NULLABLE_STRING] = 2};
    return type < ARRAY_LENGTH(widths) ? widths[type] : 4;
}

static void put_length(struct buffer *out, struct kafka_dialect dialect, size_t width,
                       int64_t length)
{
    if (dialect.is_flexible)
        buffer_put_uvarint(out, (uint64_t)(length + 1));
    else
        buffer_put_be(out, width, length);
}

/* Replies, which the codec cannot read where they hold records. */

struct reading {
    struct reader r;
    struct kafka_dialect dialect;
    bool has_error;
};

static void read_message(struct reading *reading, const struct kafka_layout *layout)
{
    struct reader *r = &reading->r;
    for (const struct kafka_field *field = layout->fields; field->type != KAFKA_END; field++) {
        if (!is_in(field, reading->dialect))
            continue;
        bool is_compact = reading->dialect.is_flexible && field->type > KAFKA_INT64;
        int64_t number =
            is_compact ? (int64_t)reader_uvarint(r) - 1 : reader_be(r, width_of(field->type));
        require(!r->failed);
        /* All of this width are errors, but for a replication factor and the list of versions. */
        reading->has_error |= field->type == KAFKA_INT16 && number != 0 && number != 1;
        if (field->type <= KAFKA_INT64)
            continue;
        bool is_nullable = field->type == KAFKA_NULLABLE_STRING ||
                           field->type == KAFKA_NULLABLE_BYTES ||
                           field->type == KAFKA_NULLABLE_ARRAY;
        require(number >= -(int64_t)is_nullable);
        if (field->type == KAFKA_RECORDS)
            check_kafka_batches(reader_bytes(r, (size_t)number));
        else if (field->type < KAFKA_ARRAY)
            reader_bytes(r, (size_t)MAX(number, 0));
        while (field->type >= KAFKA_ARRAY && number-- > 0)
            read_message(reading, field->items);
    }
    if (reading->dialect.is_flexible && !layout->is_bare)
        require(reader_u8(r) == 0);
}

/* Requests. */

struct run {
    struct stage *stage;
    int socket; /* or -1 */
    uint8_t mode;
    bool expects_bare_token;
    struct buffer member_id, frame;
    struct arena arena;
};

static void *decode(struct arena *arena, const struct kafka_layout *layout,
                    struct kafka_dialect dialect, struct reader *r)
{
    void *message = arena_allocate(arena, layout->size);
    require(message != NULL);
    kafka_decode(r, layout, dialect, arena, message);
    return r->failed ? NULL : message;
}

static void check_round_trip(struct arena *arena, const struct kafka_layout *layout,
                             struct kafka_dialect dialect, const void *message)
{
    struct output first = {0};
    struct output second = {0};
    kafka_encode(&first, layout, dialect, message);
    struct reader r = reader_of(buffer_bytes(&first.bytes));
    message = decode(arena, layout, dialect, &r);
    require(message != NULL && reader_finish(&r));
    kafka_encode(&second, layout, dialect, message);
    require(bytes_equal(buffer_bytes(&first.bytes), buffer_bytes(&second.bytes)));
    output_free(&first);
    output_free(&second);
}

static void put_body(struct run *run, struct kafka_dialect dialect, struct bytes body)
{
    struct bytes mark = {(const uint8_t *)(dialect.is_flexible ? "\2@" : "\0\1@"),
                         dialect.is_flexible ? 2 : 3};
    for (struct reader r = reader_of(body); r.left > 0;) {
        if (run->member_id.size > 0 && r.left >= mark.size &&
            memcmp(r.next, mark.data, mark.size) == 0) {
            put_length(&run->frame, dialect, 2, (int64_t)run->member_id.size);
            buffer_put(&run->frame, run->member_id.data, run->member_id.size);
            reader_bytes(&r, mark.size);
        } else {
            buffer_put_u8(&run->frame, reader_u8(&r));
        }
    }
}

static void send_request(struct run *run, uint8_t key, struct kafka_dialect dialect,
                         struct bytes body)
{
    const struct api *api = find_api(key);
    struct buffer *frame = &run->frame;
    frame->size = 0;
    buffer_put_be(frame, 4, 0);
    buffer_put_be(frame, 2, key);
    buffer_put_be(frame, 2, dialect.version);
    buffer_put_be(frame, 4, key); /* which the reply repeats */
    buffer_put(frame, "\0\1c", dialect.is_flexible ? 4 : 3);
    size_t body_at = frame->size;
    put_body(run, dialect, body);
    require(!frame->failed);
    store_be(frame->data, 4, (int64_t)frame->size - 4);

    struct reader r = reader_of((struct bytes){frame->data + body_at, frame->size - body_at});
    const void *message = api != NULL ? decode(&run->arena, api->request, dialect, &r) : NULL;
    if (message != NULL)
        check_round_trip(&run->arena, api->request, dialect, message);
    if (message != NULL && key == PRODUCE && (run->mode & UNSEALED) == 0) {
        const struct kafka_produce_request *produce = message;
        for (size_t t = 0; t < produce->topics.count; t++)
            for (size_t p = 0; p < produce->topics.items[t].partitions.count; p++)
                seal_kafka_batch(produce->topics.items[t].partitions.items[p].records);
    }
    stage_send(run->socket, buffer_bytes(frame));
}

/* False if it has an error. */
static bool check_reply(struct run *run, const struct api *api, struct kafka_dialect dialect)
{
    require(api != NULL);
    struct reading reading = {reader_of(buffer_bytes(&run->frame)), dialect, false};
    reader_be(&reading.r, 4);
    require(reader_be(&reading.r, 4) == api->key);
    if (api->key == VERSIONS && reading.r.left >= 2 && load_be(reading.r.next, 2) != 0)
        reading.dialect = (struct kafka_dialect){0};
    if (api->key != VERSIONS && dialect.is_flexible)
        require(reader_u8(&reading.r) == 0);
    struct reader body = reading.r;
    read_message(&reading, api->response);
    require(reader_finish(&reading.r));
    if (api->key == JOIN) {
        const struct kafka_join_group_response *joined =
            decode(&run->arena, api->response, dialect, &body);
        require(joined != NULL && buffer_assign(&run->member_id, joined->member_id));
    }
    run->expects_bare_token = api->key == HANDSHAKE && dialect.version == 0;
    return !reading.has_error || api->key == VERSIONS;
}

static void hang_up(struct run *run)
{
    if (run->socket >= 0)
        close(run->socket);
    run->socket = -1;
    run->expects_bare_token = false;
}

static bool ask(struct run *run, struct bytes part)
{
    if (run->socket < 0)
        run->socket = stage_connect(run->stage, DOOR_KAFKA);
    uint8_t key = fuzz_byte(&part);
    struct kafka_dialect dialect = dialect_of(find_api(key), (int8_t)fuzz_byte(&part));
    if (key == RAW || run->expects_bare_token) {
        stage_send(run->socket, part);
        shutdown(run->socket, SHUT_WR);
        bool is_answered = stage_stirs(run->socket) && stage_hear_kafka(run->socket, &run->frame);
        hang_up(run);
        return is_answered;
    }
    send_request(run, key, dialect, part);
    bool waits = !stage_stirs(run->socket);
    if (waits) /* then this must end its wait */
        shutdown(run->socket, SHUT_WR);
    bool is_answered = stage_hear_kafka(run->socket, &run->frame);
    bool is_success = is_answered && check_reply(run, find_api(key), dialect);
    if (waits || !is_answered)
        hang_up(run);
    return is_success;
}

bool fuzz_run(struct bytes input)
{
    struct run run = {.stage = stage_open(DOOR_KAFKA), .socket = -1, .mode = fuzz_byte(&input)};
    bool is_accepted = true;
    for (unsigned i = 0; i < REQUESTS_MAX && input.size > 0; i++)
        is_accepted &= ask(&run, fuzz_part(&input));
    hang_up(&run);
    stage_close(run.stage, (run.mode & RESTARTS) != 0);
    buffer_free(&run.member_id);
    buffer_free(&run.frame);
    arena_free(run.arena.any);
    return is_accepted;
}

/* Seeds. */

static void spell_bytes(struct buffer *out, struct kafka_dialect dialect, size_t width,
                        struct bytes word)
{
    struct buffer value = {0};
    if (bytes_equal(word, bytes_of_text("plain")))
        sample_kafka_batch(CODEC_NONE, &value);
    else if (bytes_equal(word, bytes_of_text("gzip")))
        sample_kafka_batch(CODEC_GZIP, &value);
    else if (word.data[0] != '\'')
        buffer_put(&value, word.data, word.size);
    put_length(out, dialect, width, (int64_t)value.size);
    buffer_put(out, value.data, value.size);
    buffer_free(&value);
}

static void spell(struct buffer *out, const struct kafka_layout *layout,
                  struct kafka_dialect dialect, struct bytes *words)
{
    for (const struct kafka_field *field = layout->fields; field->type != KAFKA_END; field++) {
        struct bytes word = text_cut(words, ' ');
        require(word.size > 0 && (field->type < KAFKA_ARRAY || strchr("[~", word.data[0]) != NULL));
        int64_t number = strtoll((const char *)word.data + (word.data[0] == '['), NULL, 10);
        size_t start = out->size;
        size_t width = width_of(field->type);
        if (field->type <= KAFKA_INT64)
            buffer_put_be(out, width, number);
        else if (word.data[0] == '~' || field->type >= KAFKA_ARRAY)
            put_length(out, dialect, width, word.data[0] == '~' ? -1 : number);
        else
            spell_bytes(out, dialect, width, word);
        while (field->type >= KAFKA_ARRAY && number-- > 0)
            spell(out, field->items, dialect, words);
        if (!is_in(field, dialect))
            out->size = start;
    }
    if (dialect.is_flexible && !layout->is_bare)
        buffer_put_u8(out, 0);
}

// NOLINTEND(misc-no-recursion)

static void put_request(struct buffer *seed, unsigned key, int version)
{
    const struct api *api = find_api(key);
    require(api != NULL); /* the server has a call that the table lacks */
    struct bytes words = bytes_of_text(api->example);
    buffer_put_u8(seed, api->key);
    buffer_put_u8(seed, (uint8_t)version);
    spell(seed, api->request, dialect_of(api, version), &words);
    require(words.size == 0);
    seed_end_part(seed);
}

static void sow_call(struct seeds *seeds, unsigned mode, unsigned key, int version)
{
    enum { FETCH = 1, DESCRIBE_GROUPS = 15, FIRST_PRODUCE_WITH_BATCHES = 3 };
    if (key == PRODUCE)
        version = MAX(version, FIRST_PRODUCE_WITH_BATCHES);
    struct buffer *seed = seed_add(seeds, mode);
    bool needs_member = key > JOIN && key <= DESCRIBE_GROUPS;
    if (needs_member)
        put_request(seed, JOIN, 1);
    if (needs_member && key != SYNC)
        put_request(seed, SYNC, 0);
    if (key == AUTHENTICATE)
        put_request(seed, HANDSHAKE, 1);
    put_request(seed, key, version);
    if (key == PRODUCE)
        put_request(seed, FETCH, 11);
}

/* The server says which calls it has, so a new one cannot be left out. */
void fuzz_sow(struct seeds *seeds)
{
    struct run run = {.stage = stage_open(DOOR_KAFKA)};
    run.socket = stage_connect(run.stage, DOOR_KAFKA);
    send_request(&run, VERSIONS, (struct kafka_dialect){0}, (struct bytes){0});
    require(stage_hear_kafka(run.socket, &run.frame));
    struct reader r = reader_of(buffer_bytes(&run.frame));
    reader_bytes(&r, 8);
    const struct kafka_api_versions_response *served =
        decode(&run.arena, &kafka_api_versions_response_layout, (struct kafka_dialect){0}, &r);
    require(served != NULL);
    for (size_t i = 0; i < served->apis.count; i++) {
        struct kafka_api_range range = served->apis.items[i];
        sow_call(seeds, 0, (unsigned)range.key, range.min_version);
        sow_call(seeds, RESTARTS, (unsigned)range.key, range.max_version);
    }
    hang_up(&run);
    stage_close(run.stage, false);
    buffer_free(&run.frame);
    arena_free(run.arena.any);

    /* PLAIN in its oldest form, whose token has a frame of its own. */
    static const char handshake[] = "\x11\0\0\5PLAIN";
    static const char token[] = "\xff\0\0\0\0\x0c\0root\0secret";
    struct buffer *seed = seed_add(seeds, 0);
    seed_put_part(seed, (struct bytes){(const uint8_t *)handshake, sizeof handshake - 1});
    seed_put_part(seed, (struct bytes){(const uint8_t *)token, sizeof token - 1});
}
