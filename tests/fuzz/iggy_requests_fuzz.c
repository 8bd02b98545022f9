/* Iggy's requests in each dialect, through a real connection, the handlers and the broker.
 *
 * Each request is answered once, or waits until the input ends. Whatever the server has taken, it
 * describes and serves so that our client accepts it, checksums included, and it can start again.
 *
 * A part is a u8 of flags, a u8 operation, a u16 code, a u8 incarnation, a u8 generation of the
 * owner, and a body. */
#include <sys/socket.h>

#include "base/arena.h"
#include "client/polled.h"
#include "fuzz/samples.h"
#include "fuzz/stage.h"
#include "server/front.h"
#include "server/iggy_terms.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/fields.h"
#include "wire/iggy/info.h"
#include "wire/iggy/metadata.h"

enum { OF_0_9, OF_PREVIEW, OF_0_10 };
enum { DIALECT_BITS = 3, RESTARTS = 4 };

enum {
    PIPELINED = 1, /* the next does not wait for its reply */
    UNSEALED = 2,
    RAW = 4, /* the body is all that is sent, and ends the connection */
};

enum { REQUESTS_MAX = 12, FIRST_NUMBER = 2 /* behind the login */ };

struct run {
    struct talk talk;
    struct {
        uint32_t code;
        bool is_open;
    } asked[REQUESTS_MAX];
    unsigned open_count;
    bool was_refused;
    bool is_in_step; /* nothing may have changed the dialect, or ended the connection early */
};

static void seal(uint8_t operation, uint32_t code, struct bytes body)
{
    struct reader r = reader_of(body);
    if (operation == IGGY_OP_SEND || code == EXTENSION_PRODUCE) {
        reader_bytes(&r, operation == IGGY_OP_SEND ? 0 : 20);
        reader_sized32(&r);
        seal_iggy_batch(reader_rest(&r));
    } else if (code == EXTENSION_APPEND) {
        iggy_read_reference(&r);
        iggy_read_reference(&r);
        reader_u32(&r);
        reader_sized8(&r);
        reader_bytes(&r, 16);
        reader_sized32(&r);
        reader_u8(&r);
        bool is_copy = reader_u8(&r) != 0;
        reader_u64(&r);
        if (is_copy)
            seal_kafka_batch(reader_rest(&r));
        else
            seal_iggy_batch(reader_rest(&r));
    }
}

/* The client reads the prefix of 0.9, which the later one begins with. */
static void check_poll(struct bytes body, size_t prefix_size)
{
    enum { PREFIX_OF_0_9 = 16 };
    struct hr_error err;
    require(body.size >= prefix_size);
    uint8_t *data = (uint8_t *)body.data;
    memmove(data + prefix_size - PREFIX_OF_0_9, data, PREFIX_OF_0_9);
    struct reader r = reader_of(body);
    reader_bytes(&r, prefix_size - PREFIX_OF_0_9);
    struct hr_polled *polled = NULL;
    require_ok(polled_decode(&r, &(struct frame){0}, UINT32_MAX, true, &polled, &err));
    require(reader_finish(&r));
    hr_polled_free(polled);
}

static void check_info(uint32_t code, struct bytes body)
{
    static const uint32_t codes[IGGY_INFO_KINDS] = {
        [IGGY_INFO_STREAM] = IGGY_GET_STREAM,
        [IGGY_INFO_STREAMS] = IGGY_GET_STREAMS,
        [IGGY_INFO_TOPIC] = IGGY_GET_TOPIC,
        [IGGY_INFO_TOPICS] = IGGY_GET_TOPICS,
        [IGGY_INFO_GROUP] = IGGY_GET_GROUP,
        [IGGY_INFO_GROUPS] = IGGY_GET_GROUPS,
        [IGGY_INFO_KAFKA_GROUP] = EXTENSION_GET_KAFKA_GROUP,
        [IGGY_INFO_KAFKA_GROUPS] = EXTENSION_GET_KAFKA_GROUPS,
        [IGGY_INFO_USER] = IGGY_GET_USER,
        [IGGY_INFO_USERS] = IGGY_GET_USERS,
        [IGGY_INFO_TOKENS] = IGGY_GET_TOKENS,
        [IGGY_INFO_STATS] = IGGY_GET_STATS,
        [IGGY_INFO_CONNECTION] = IGGY_GET_ME,
        [IGGY_INFO_CONNECTIONS] = IGGY_GET_CLIENTS,
        [IGGY_INFO_OPTIONS] = IGGY_DESCRIBE_OPTIONS,
    };
    struct hr_error err;
    for (unsigned kind = 0; kind < IGGY_INFO_KINDS && body.size > 0; kind++) {
        struct reader r = reader_of(body);
        const void *info = NULL;
        if (codes[kind] == code)
            require_ok(iggy_hear_info(kind, &r, &info, &err));
        arena_free(info);
    }
}

static void check_success(const struct talk *talk, uint32_t code)
{
    struct hr_error err;
    struct reader r = reader_of(talk->body);
    if (code == IGGY_POLL || code == IGGY_DEFERRED_POLL) {
        check_poll(talk->body, talk->dialect == IGGY_0_9 ? 16 : POLL_PREFIX_BYTES_MAX);
    } else if (code == EXTENSION_FETCH) {
        reader_bytes(&r, 12);
        check_poll(reader_rest(&r), 16);
    } else if (code == IGGY_GET_CHANGES || code == EXTENSION_AWAIT_CHANGES) {
        const struct hr_changes_info *page = NULL;
        require_ok(metadata_hear_page(&r, &page, &err));
        arena_free(page);
    } else if (talk->dialect == IGGY_0_9) {
        check_info(code, talk->body);
    }
}

static bool hear(struct run *run)
{
    struct talk *talk = &run->talk;
    if (!talk_hear(talk))
        return false;
    run->was_refused |= !talk->is_success;
    run->is_in_step &= !talk->is_eviction; /* which has no number */
    if (!run->is_in_step) {
        run->open_count -= run->open_count > 0;
        return true;
    }
    uint64_t index = talk->reply.number - FIRST_NUMBER;
    require(index < REQUESTS_MAX && run->asked[index].is_open);
    run->asked[index].is_open = false;
    run->open_count--;
    if (talk->is_success && talk->reply.operation == IGGY_OP_READ)
        check_success(talk, run->asked[index].code);
    return true;
}

/* False once the connection is over. */
static bool ask(struct run *run, struct bytes part)
{
    struct talk *talk = &run->talk;
    uint8_t flags = fuzz_byte(&part);
    uint8_t operation = fuzz_byte(&part);
    uint32_t code = fuzz_byte(&part);
    code |= (uint32_t)fuzz_byte(&part) << 8;
    talk->incarnation = fuzz_byte(&part);
    talk->owner_generation = fuzz_byte(&part);
    run->is_in_step &= (flags & RAW) == 0 && operation != IGGY_OP_LOGIN && code != IGGY_BIND &&
                       IGGY_HEADER_BYTES + part.size <= ANONYMOUS_FRAME_BYTES_MAX;
    if ((flags & RAW) != 0) {
        stage_send(talk->socket, part);
        return false;
    }
    if ((flags & UNSEALED) == 0)
        seal(operation, code, part);
    talk_say(talk, operation, code, part);
    run->asked[talk->number - FIRST_NUMBER].code = code;
    run->asked[talk->number - FIRST_NUMBER].is_open = true;
    run->open_count++;
    while ((flags & PIPELINED) == 0 && run->open_count > 0 && stage_stirs(talk->socket))
        if (!hear(run))
            return false;
    return true;
}

bool fuzz_run(struct bytes input)
{
    static const enum iggy_dialect dialects[] = {IGGY_0_9, IGGY_0_10_PREVIEW, IGGY_0_10, IGGY_0_9};
    uint8_t mode = fuzz_byte(&input);
    struct stage *stage = stage_open(DOOR_IGGY);
    struct run run = {.is_in_step = true};
    require(talk_open(&run.talk, stage, dialects[mode & DIALECT_BITS]));
    for (unsigned i = 0; i < REQUESTS_MAX && input.size > 0 && ask(&run, fuzz_part(&input));)
        i++;
    shutdown(run.talk.socket, SHUT_WR);
    while (hear(&run))
        continue;
    require(run.open_count == 0 || !run.is_in_step);
    talk_close(&run.talk);
    stage_close(stage, (mode & RESTARTS) != 0);
    return !run.was_refused;
}

/* Seeds. */

struct step {
    unsigned number; /* an operation, or with READ a code */
    const char *words;
};

enum { READ = 1 << 16, BOTH = -1 };

#define SEAT "1:1 @c @s @t 1:1 4:0 "
#define MEMBER "1:2 @g @s @t 1:0 4:0 "
#define TICKET "4:0 4:3" /* the first of the third start */
#define TIMERS "8:0 8:30000000 "
#define CHANGES(start) "1:" #start " 32:0 12:0 1:0 1:0 4:5 ' 2:0"
#define SEND(place, partitioning) "( " place " " partitioning " 4:3 ) iggy"
/* 10 global rights; then one stream with its 6, and in it one topic with its 4. */
#define PERMISSIONS "( 10:1 1:1 4:0 6:256 1:1 4:0 4:257 1:0 1:0 )"

// clang-format off
static const struct script {
    int dialect;
    uint8_t log_id; /* of the partition that it names, which 0.10 asks for */
    struct step steps[7];
} scripts[] = {
    {BOTH, 17, {{IGGY_OP_SEND, SEND("@s @t", "1:2 1:4 4:1")},
                {READ | IGGY_POLL, "1:1 @c @s @t 1:1 4:1 1:1 8:1 4:10 1:1"}}},
    {BOTH, 20, {{IGGY_OP_SEND, SEND("@e 1:1 1:4 4:0", "1:3 'key")},
                {READ | IGGY_POLL, "1:1 @c @e @t 1:1 4:0 1:2 8:1 4:4 1:0"}}},
    {BOTH, 16, {{READ | IGGY_POLL, SEAT "1:4 8:0 4:5 1:0"}, {READ | IGGY_GET_OFFSET, SEAT}}},
    {BOTH, 16, {{IGGY_OP_STORE_OFFSET, SEAT "8:2 1:0"}, {IGGY_OP_DELETE_OFFSET, SEAT "1:0"}}},
    {BOTH, 16, {{IGGY_OP_JOIN_GROUP, "@s @t @g"}, {READ | IGGY_SYNC_GROUP, "@s @t @g"},
                {READ | IGGY_POLL, MEMBER "1:5 8:0 4:2 1:1"}, {READ | IGGY_GET_GROUP, "@s @t @g"},
                {READ | IGGY_GET_ME, ""}, {IGGY_OP_LEAVE_GROUP, "@s @t @g"}}},
    {BOTH, 16, {{IGGY_OP_CREATE_GROUP, "@s @t 'h"}, {READ | IGGY_GET_GROUPS, "@s @t"},
                {IGGY_OP_DELETE_GROUP, "@s @t @g"}}},
    {BOTH, 16, {{IGGY_OP_CREATE_STREAM, "'new"}, {READ | IGGY_GET_STREAMS, ""},
                {IGGY_OP_DELETE_STREAM, "@e"}, {READ | IGGY_GET_STREAM, "@s"}}},
    {BOTH, 16, {{IGGY_OP_CREATE_TOPIC, "@s 4:1 'new message_expiry=7d segment_size=1MiB "
                                       "durability=persisted kafka_name=new"},
                {READ | IGGY_GET_TOPIC, "@s @new"}, {IGGY_OP_SEND, SEND("@s @new", "1:1 '")},
                {IGGY_OP_DELETE_TOPIC, "@s @t"}, {READ | IGGY_GET_TOPICS, "@s"}}},
    {BOTH, 16, {{IGGY_OP_CREATE_PARTITIONS, "@s @t 4:2"}, {IGGY_OP_DELETE_PARTITIONS, "@s @t 4:3"},
                {IGGY_OP_DELETE_SEGMENTS, "@s @t 4:0 4:1"}}},
    {BOTH, 16, {{IGGY_OP_UPDATE_PERMISSIONS, "@ann 1:1 " PERMISSIONS}, {READ | IGGY_GET_USER, "@ann"},
                {IGGY_OP_DELETE_USER, "@ann"}, {READ | IGGY_GET_USERS, ""}}},
    {BOTH, 16, {{IGGY_OP_CREATE_TOKEN, "'new 8:60000000"}, {READ | IGGY_GET_TOKENS, ""},
                {IGGY_OP_DELETE_TOKEN, "'new"}, {IGGY_OP_LOGOUT, ""}, {READ | IGGY_PING, ""}}},
    {BOTH, 16, {{READ | IGGY_GET_STATS, ""}, {READ | IGGY_GET_CLUSTER, ""},
                {READ | IGGY_GET_CLIENTS, ""}, {READ | IGGY_GET_CLIENT, "4:1"},
                {READ | IGGY_DESCRIBE_OPTIONS, "1:1"}}},
    {BOTH, 16, {{READ | IGGY_GET_CHANGES, CHANGES(0)}, {READ | IGGY_GET_CHANGES, CHANGES(3)}}},

    {OF_0_9, 16, {{IGGY_OP_CREATE_USER, "'new 'word 1:1 1:0"},
                  {IGGY_OP_CHANGE_PASSWORD, "@new 'word 'other"},
                  {IGGY_OP_LOGIN, "4:11264 'sdk '1 'new 'other $"}}},
    {OF_0_9, 16, {{IGGY_OP_UPDATE_STREAM, "@s 'r"}, {IGGY_OP_UPDATE_USER, "@ann 1:1 'bob 1:1 1:2"},
                  {IGGY_OP_UPDATE_TOPIC, "@r @t 'v max_topic_size=10GB"},
                  {IGGY_OP_PURGE_TOPIC, "@r @v"}, {IGGY_OP_PURGE_STREAM, "@e"}}},
    {OF_0_9, 16, {{READ | EXTENSION_ROUTE, "@s @t"}, {READ | IGGY_FLUSH, "@s @t 4:0 1:1"},
                  {READ | EXTENSION_PRODUCE, "8:-5 4:1 8:0 " SEND("@s @t", "1:2 1:4 4:0")},
                  {READ | EXTENSION_FETCH, "1:1 @c @s @t 8:0 8:0 4:10 4:0 8:4 4:1 8:0"}}},
    {OF_0_9, 16, {{READ | EXTENSION_AWAIT_CHANGES, "8:0 " CHANGES(1)},
                  {READ | EXTENSION_GET_KAFKA_NAME, "@s @t"}, {READ | EXTENSION_GROW, "@s @t 4:3"},
                  {READ | EXTENSION_TRIM, "@s @t 4:0 8:4"}, {READ | EXTENSION_GET_EXTENTS, "@s @t"}}},
    {OF_0_9, 16, {{READ | EXTENSION_COMMIT_KAFKA_OFFSETS, "'j @s @t 4:1 8:2"},
                  {READ | EXTENSION_GET_KAFKA_GROUPS, "1:1 @s @t"},
                  {READ | EXTENSION_COPY_KAFKA_OFFSETS, "'j @s @copy 4:1 4:0 8:0 $note"},
                  {READ | EXTENSION_GET_KAFKA_GROUP, "'j 1:0"},
                  {READ | EXTENSION_DELETE_KAFKA_GROUP, "'k"}}},
    {OF_0_9, 16, {{READ | EXTENSION_DEFINE_BARRIER, "'c 8:0 4:2 1:1 4:2 @s @t @s @keyed"},
                  {READ | EXTENSION_TRIGGER_BARRIER, "'c"}, {READ | EXTENSION_DESCRIBE_BARRIERS, "'"},
                  {READ | EXTENSION_LIST_CUTS, "'c 8:0 4:5 1:1"},
                  {READ | EXTENSION_LOCATE_CUT, "'b 8:1 @s @t"},
                  {READ | EXTENSION_DELETE_BARRIER, "'b"}}},
    {OF_0_9, 16, {{READ | EXTENSION_BEGIN_BACKUP, "'b"}, {READ | EXTENSION_READ_BACKUP, "8:0 8:0"},
                  {READ | EXTENSION_READ_BACKUP, "8:16 8:0"}, {READ | EXTENSION_END_BACKUP, ""}}},
    {OF_0_9, 16, {{READ | EXTENSION_CLAIM, "@s @t 4:1 'source 1:1 8:0 8:0"},
                  {READ | EXTENSION_APPEND, "@s @t 4:1 'source " TICKET " 8:0 $here 1:1 1:0 8:0 iggy"},
                  {READ | IGGY_POLL, "1:1 @c @s @t 1:1 4:1 1:3 8:0 4:10 1:0"}}},
    {OF_0_9, 16, {{READ | EXTENSION_CLAIM, "@s @copy 4:0 'source 1:1 8:0 8:0"},
                  {READ | EXTENSION_APPEND, "@s @copy 4:0 'source " TICKET " 8:0 $a 1:0 1:1 8:0 kafka"},
                  {READ | EXTENSION_APPEND, "@s @copy 4:0 'source " TICKET " 8:1 $b 1:0 1:1 8:90"},
                  {READ | IGGY_POLL, "1:1 @c @s @copy 1:1 4:0 1:4 8:0 4:10 1:0"}}},

    {OF_0_10, 16, {{READ | IGGY_GET_ROUTE, "@s @t 4:0"}, {READ | IGGY_BIND, "4:12290 'sdk '1 16:1 8:0 8:0 32:1"}}},
    {OF_0_10, 16, {{IGGY_OP_UPDATE_RESOURCE, "1:1 @s @t 1:1 'max_topic_size name=v message_expiry=1h"},
                   {IGGY_OP_UPDATE_RESOURCE, "1:2 @s 1:0 name=r"},
                   {IGGY_OP_UPDATE_RESOURCE, "1:3 @ann 1:0 status=inactive"}}},
    {OF_0_10, 16, {{READ | IGGY_AWAIT_MESSAGES, "1:1 @c @s @t " TIMERS "4:2 4:0 1:1 8:0 4:1 1:5 8:0"},
                   {READ | IGGY_FETCH, "1:1 @c @s @t " TIMERS "4:1 4:9 4:65536 1:1 4:2 "
                                       "4:0 1:1 8:1 4:4096 8:16 8:0 4:1 1:5 8:0 4:4096 8:17 8:0"}}},
    {OF_0_10, 16, {{READ | IGGY_DEFERRED_POLL, SEAT "1:5 8:0 4:9 1:1 8:1000 4:1 4:4096 8:30000000"}}},
    {OF_PREVIEW, 16, {{READ | IGGY_DEFERRED_POLL, SEAT "1:3 8:0 4:9 1:0 8:0 4:1 4:4096 8:30000000"}}},
};
// clang-format on

static void put_step(struct buffer *seed, uint8_t flags, uint8_t log_id, struct step step)
{
    buffer_put_u8(seed, flags);
    buffer_put_u8(seed, (step.number & READ) != 0 ? IGGY_OP_READ : (uint8_t)step.number);
    buffer_put_u16(seed, (step.number & READ) != 0 ? (uint16_t)step.number : 0);
    buffer_put_u16(seed, log_id);
    sample_spell(seed, step.words);
    seed_end_part(seed);
}

static void sow_script(struct seeds *seeds, unsigned mode, const struct script *script)
{
    struct buffer *seed = seed_add(seeds, mode);
    for (const struct step *step = script->steps; step->words != NULL; step++)
        put_step(seed, 0, script->log_id, *step);
}

void fuzz_sow(struct seeds *seeds)
{
    for (const struct script *script = scripts; script < scripts + ARRAY_LENGTH(scripts);
         script++) {
        if (script->dialect == BOTH)
            sow_script(seeds, OF_0_9, script);
        sow_script(seeds,
                   (script->dialect == BOTH ? OF_0_10 : (unsigned)script->dialect) | RESTARTS,
                   script);
    }

    /* A fetch that waits, is woken by a send, and one that is cancelled. */
    struct step fetch = {READ | EXTENSION_FETCH, "1:1 @c @s @t 8:0 8:9000000 4:10 4:1 8:3"};
    struct buffer *seed = seed_add(seeds, OF_0_9);
    put_step(seed, PIPELINED, 0, fetch);
    put_step(seed, 0, 0, (struct step){IGGY_OP_SEND, SEND("@s @t", "1:2 1:4 4:1")});
    seed = seed_add(seeds, OF_0_9);
    put_step(seed, PIPELINED, 0, fetch);
    put_step(seed, 0, 0, (struct step){READ | EXTENSION_CANCEL, "8:2"});

    /* A ping with a header of its own. */
    seed = seed_add(seeds, OF_0_10);
    buffer_put_u8(seed, RAW);
    buffer_put_zeros(seed, 5);
    uint8_t header[IGGY_HEADER_BYTES];
    iggy_request_header_encode(&(struct iggy_request_header){.size = sizeof header,
                                                             .operation = IGGY_OP_READ,
                                                             .code = IGGY_PING},
                               header);
    buffer_put(seed, header, sizeof header);
}
