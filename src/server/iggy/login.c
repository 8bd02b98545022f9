/* Ping, login, binding and logout. A login or a binding picks the connection's dialect. */
#include <inttypes.h>

#include "server/iggy/commands.h"

void handle_ping(struct request *request)
{
    if (request_body_is_sound(request))
        request_answer(request, HR_OK);
}

static void refuse_for_good(struct request *request, enum iggy_eviction reason)
{
    request->ends_connection = true;
    request_evict(request, reason);
}

void handle_old_login(struct request *request)
{
    error_format(&request->call.err, HR_INCOMPATIBLE_VERSION, "the client is older than Iggy 0.9");
    refuse_for_good(request, IGGY_EVICT_MALFORMED_LOGIN);
}

static void put_session(struct request *request, uint32_t user_id, uint64_t session)
{
    struct buffer *out = &request->reply.bytes;
    buffer_put_u32(out, user_id);
    buffer_put_u64(out, session);
    buffer_put_u32(out, request->dialect);
    buffer_put_sized8(out, bytes_of_text(request->dialect == IGGY_0_9 ? IGGY_SERVER_VERSION
                                                                      : IGGY_0_10_SERVER_VERSION));
}

static void after_login(struct broker_call *call)
{
    struct request *request = request_of(call);
    const struct broker_login *login = &request->login;
    front_peer_set_logged_in(&request->peer->base, call->status == HR_OK);
    if (call->status == HR_BAD_CREDENTIALS || call->status == HR_BAD_TOKEN) {
        request_evict(request, call->status == HR_BAD_TOKEN ? IGGY_EVICT_BAD_TOKEN
                                                            : IGGY_EVICT_BAD_CREDENTIALS);
        return;
    }
    struct buffer *out = &request->reply.bytes;
    put_session(request, login->user_id, login->session);
    request->peer->has_extensions =
        call->status == HR_OK && request->asks_for_extensions && request->dialect == IGGY_0_9;
    if (request->peer->has_extensions)
        buffer_put_u64(out, FEATURE_IDEMPOTENCE | FEATURE_LONG_POLLING | FEATURE_EXPLANATIONS |
                                FEATURE_CHANGE_LOG | FEATURE_KAFKA_GROUPS | FEATURE_CUTS |
                                FEATURE_CHECKPOINTS);
    request->commit = login->session;
    request_answer(request, call->status);
}

/* Nothing on the wire says whether a password or a token follows, so each shape is tried. */
static bool read_credentials(struct reader r, bool with_name, struct request *request)
{
    struct broker_login *login = &request->login;
    login->username = with_name ? iggy_read_name(&r) : (struct bytes){0};
    login->secret = reader_sized8(&r);
    request->asks_for_extensions =
        bytes_equal(reader_sized32(&r), bytes_of_text(EXTENSIONS_CONTEXT));
    return reader_finish(&r) && login->secret.size > 0;
}

/* Takes the version and the SDK's name off the body. False if it has refused the client. */
static bool read_dialect(struct request *request)
{
    struct reader *body = &request->body;
    uint32_t version = reader_u32(body);
    bool has_version = !body->failed;
    struct bytes sdk_name = reader_sized8(body);
    struct bytes sdk_version = reader_sized8(body);
    if (version == IGGY_0_9 || version == IGGY_0_10_PREVIEW || version == IGGY_0_10) {
        request->dialect = (enum iggy_dialect)version;
    } else if (has_version) {
        error_format(&request->call.err, HR_INCOMPATIBLE_VERSION,
                     "%.*s %.*s speaks protocol %" PRIu32 ".%" PRIu32 ".%" PRIu32
                     ", and this server speaks 0.11.0 (Iggy 0.9), 0.12.0 and 0.12.2 (Iggy 0.10)",
                     BYTES_TEXT(sdk_name), BYTES_TEXT(sdk_version), version >> 20,
                     version >> 10 & 1023, version & 1023);
        refuse_for_good(request, IGGY_EVICT_WRONG_VERSION);
        return false;
    }
    return true;
}

void handle_bind(struct request *request)
{
    struct reader *body = &request->body;
    if (!read_dialect(request))
        return;
    reader_require(body, request->dialect != IGGY_0_9);
    struct binding binding = {.client_id = reader_u128(body)};
    binding.session = reader_u64(body);
    reader_u64(body); /* how far it has seen the catalog, which one node is never behind */
    binding.secret = reader_bytes(body, IGGY_BIND_SECRET_BYTES);
    if (!request_body_is_sound(request))
        return;
    struct iggy_peer *peer = request->peer;
    enum hr_status status = broker_bind(&peer->base.client, &binding, &request->call.err);
    if (status == HR_OK) {
        peer->dialect = request->dialect;
        peer->has_extensions = false;
        front_peer_set_logged_in(&peer->base, true);
    }
    request->keeps_login = true;
    put_session(request, binding.user_id, binding.session);
    request_answer(request, status);
}

void handle_login(struct request *request)
{
    struct broker_login *login = &request->login;
    *login = (struct broker_login){.call = request->call};
    struct reader *body = &request->body;
    if (!read_dialect(request))
        return;
    request->peer->dialect = request->dialect;
    if (request->dialect != IGGY_0_9)
        login->bind_secret = reader_bytes(body, IGGY_BIND_SECRET_BYTES);
    login->client_id = request->header.client;
    if ((login->client_id.low | login->client_id.high) == 0 ||
        !request_checksum_is_right(request) ||
        !(read_credentials(*body, true, request) || read_credentials(*body, false, request))) {
        error_format(&login->call.err, HR_MALFORMED, "the body is malformed");
        refuse_for_good(request, IGGY_EVICT_MALFORMED_LOGIN);
        return;
    }
    login->call.done = after_login;
    broker_login(login);
}

void handle_logout(struct request *request)
{
    if (!request_body_is_sound(request))
        return;
    front_peer_set_logged_in(&request->peer->base, false);
    broker_logout(&request->call);
}
