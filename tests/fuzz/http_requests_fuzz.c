/* HTTP's requests, through libmicrohttpd, the routes, their shapes and the broker.
 *
 * No request makes the server blame itself, a body that is called JSON is that, and the server can
 * start again.
 *
 * A part is a method and a URL, perhaps headers, an empty line and a body, with bare line feeds. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "fuzz/stage.h"
#include "json/scan.h"
#include "json/tree.h"

enum { RESTARTS = 1, REQUESTS_MAX = 8 };

struct run {
    struct stage *stage;
    const char *token;
    struct buffer reply;
    struct bytes body;
};

static void put_text(struct buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

static void put_request(struct buffer *out, struct bytes part, const char *token)
{
    struct bytes line = text_cut(&part, '\n');
    buffer_put(out, line.data, line.size);
    put_text(out, " HTTP/1.1\r\n");
    while ((line = text_cut(&part, '\n')).size > 0) {
        buffer_put(out, line.data, line.size);
        put_text(out, "\r\n");
    }
    char rest[512];
    (void)snprintf(rest, sizeof rest,
                   "Host: localhost\r\nConnection: close\r\nAuthorization: Bearer %s\r\n"
                   "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
                   token, part.size);
    put_text(out, rest);
    buffer_put(out, part.data, part.size);
}

/* The status, or 0 without a whole reply. */
static unsigned check_reply(struct run *run, bool is_head)
{
    struct hr_error err;
    const char *text = fuzz_text(buffer_bytes(&run->reply));
    const char *end = strstr(text, "\r\n\r\n");
    if (end == NULL)
        return 0;
    unsigned status = (unsigned)strtoul(text + strlen("HTTP/1.1 "), NULL, 10);
    require(status < 500 || status == 501 /* a transfer coding */ || status == 505);
    const char *type = strstr(text, "Content-Type: application/json");
    if (type == NULL || type > end || is_head)
        return status;
    /* By its length, as an input can hold a second request. */
    const char *length = strstr(text, "Content-Length:");
    require(length != NULL && length < end);
    struct reader r = reader_of(buffer_bytes(&run->reply));
    reader_bytes(&r, (size_t)(end - text) + 4);
    run->body = reader_bytes(&r, strtoul(length + strlen("Content-Length:"), NULL, 10));
    require_ok(json_scan_value(run->body, &err));
    return status;
}

static unsigned ask(struct run *run, struct bytes part, bool is_patient)
{
    int socket = stage_connect(run->stage, DOOR_HTTP);
    struct buffer request = {0};
    put_request(&request, part, run->token);
    stage_send(socket, buffer_bytes(&request));
    buffer_free(&request);
    run->reply.size = 0;
    ssize_t count = 1;
    while (count > 0 && (is_patient || stage_stirs(socket))) {
        uint8_t chunk[4096];
        count = TEMP_FAILURE_RETRY(read(socket, chunk, sizeof chunk));
        buffer_put(&run->reply, chunk, (size_t)MAX(count, 0));
    }
    close(socket);
    return count > 0 ? 0 : check_reply(run, memmem(part.data, part.size, "HEAD", 4) != NULL);
}

static void log_in(struct run *run)
{
    struct hr_error err;
    char request[256];
    (void)snprintf(request, sizeof request,
                   "POST /personal-access-tokens/login\n\n{\"token\":\"%s\"}", stage_token());
    require(ask(run, bytes_of_text(request), true) == 200);
    struct json_object *identity = NULL;
    require_ok(json_tree_parse(run->body, &identity, &err));
    run->token = fuzz_text(json_get_text(json_get(identity, "access_token"), "token"));
    json_tree_free(identity);
}

bool fuzz_run(struct bytes input)
{
    uint8_t mode = fuzz_byte(&input);
    struct run run = {.stage = stage_open(DOOR_HTTP), .token = "none"};
    log_in(&run);
    bool is_accepted = true;
    for (unsigned i = 0; i < REQUESTS_MAX && input.size > 0; i++)
        is_accepted &= ask(&run, fuzz_part(&input), false) / 100 == 2;
    stage_close(run.stage, (mode & RESTARTS) != 0);
    buffer_free(&run.reply);
    return is_accepted;
}

#define TOPIC "/streams/s/topics/t"
#define RIGHTS "{'global':{'read_users':true},'streams':{'0':{'topics':{'0':{'read_topic':true}}}}}"

/* With ' for ", and a space before each body. */
// clang-format off
// NOLINTBEGIN(bugprone-suspicious-missing-comma): requests are joined from pieces.
static const char *const scripts[][7] = {
    {"POST " TOPIC "/messages {'partitioning':{'kind':'partition_id','value':'AQAAAA=='},"
     "'messages':[{'id':'7','payload':'aGk=','user_headers':[{'key':{'kind':'string',"
     "'value':'YQ=='},'value':{'kind':'uint8','value':'AQ=='}}]},{'id':8,'payload':'eA=='}]}",
     "GET " TOPIC "/messages?partition_id=1&kind=offset&value=2&count=9&auto_commit=true"},
    {"GET " TOPIC "/messages?consumer_id=c&partition_id=0&kind=next&wait=0s",
     "GET " TOPIC "/messages/deferred?partition_id=0&wait_us=0&min_count=1&max_bytes=4096",
     "GET " TOPIC "/messages/flush/0/true"},
    {"PUT " TOPIC "/consumer-offsets {'consumer_id':'c','partition_id':0,'offset':2}",
     "GET " TOPIC "/consumer-offsets?consumer_id=c&partition_id=0",
     "DELETE " TOPIC "/consumer-offsets/c?partition_id=0"},
    {"GET /ping", "HEAD /health", "GET /stats", "GET /cluster/metadata", "GET /clients",
     "GET /options/topic?all=true"},
    {"GET /metadata/changes?from=earliest&groups=streams%2Ctopics&since=1&limit=5",
     "GET /metadata/changes?from=current"},
    {"PUT /users/ann/permissions {'permissions':" RIGHTS "}", "GET /users/ann",
     "PUT /users/1 {'username':'bob','status':'inactive'}", "GET /users", "DELETE /users/bob"},
    {"POST /users {'username':'new','password':'word','status':'active'}",
     "POST /users/login {'username':'new','password':'word'}"},
    {"POST /personal-access-tokens {'name':'a\\u00e9','expiry':60000000}",
     "GET /personal-access-tokens", "DELETE /personal-access-tokens/a%C3%A9",
     "DELETE /users/logout"},
    {"POST /streams {'name':'new','options':{}}", "PUT /streams/e {'name':'f'}", "GET /streams",
     "DELETE /streams/s/purge", "GET /streams/0", "DELETE /streams/f"},
    {"POST /streams/s/topics {'name':'new','partitions_count':1,'message_expiry':1000000,"
     "'options':{'segment_size':'1 MiB','preallocate_segments':false}}",
     "PUT " TOPIC " {'name':'v','max_topic_size':'10GB','reset':['message_expiry']}",
     "GET /streams/s/topics", "GET /streams/s/topics/v", "DELETE /streams/s/topics/v"},
    {"POST " TOPIC "/partitions {'partitions_count':2}",
     "DELETE " TOPIC "/partitions?partitions_count=1",
     "DELETE " TOPIC "/partitions/0?segments_count=1", "DELETE " TOPIC "/purge"},
    {"POST " TOPIC "/consumer-groups {'name':'h'}", "GET " TOPIC "/consumer-groups",
     "GET " TOPIC "/consumer-groups/h", "DELETE " TOPIC "/consumer-groups/g"},
    {"PUT /barriers/c {'topics':[{'stream':'s','topic':0}],'interval':'1h','pin':true}",
     "POST /barriers/c/cuts", "GET /barriers", "GET /barriers/b/cuts?from_epoch=1&consumers=true",
     "GET " TOPIC "/cuts/b?epoch=1", "DELETE /barriers/b"},
};
// NOLINTEND(bugprone-suspicious-missing-comma)
// clang-format on

static void put_step(struct buffer *seed, const char *step)
{
    const char *body = strstr(step, " {");
    for (const char *at = step; *at != '\0'; at++) {
        if (at == body)
            put_text(seed, "\n\n");
        else
            buffer_put_u8(seed, *at == '\'' ? '"' : (uint8_t)*at);
    }
    seed_end_part(seed);
}

void fuzz_sow(struct seeds *seeds)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scripts); i++) {
        struct buffer *seed = seed_add(seeds, i % 2 == 0 ? RESTARTS : 0);
        for (const char *const *step = scripts[i]; *step != NULL; step++)
            put_step(seed, *step);
    }
    put_step(seed_add(seeds, 0), "OPTIONS /streams\nOrigin: http://localhost\nHost: localhost");
    put_step(seed_add_refused(seeds, 0), "GET /metadata/changes?from=latest&wait=1h");
}
