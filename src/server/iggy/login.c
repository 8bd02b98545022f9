/* Ping, login and logout. */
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
    buffer_put_u32(out, login->user_id);
    buffer_put_u64(out, login->session);
    buffer_put_u32(out, IGGY_PROTOCOL_VERSION);
    buffer_put_sized8(out, bytes_of_text(IGGY_SERVER_VERSION));
    request->peer->has_extensions = call->status == HR_OK && request->asks_for_extensions;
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

void handle_login(struct request *request)
{
    struct broker_login *login = &request->login;
    *login = (struct broker_login){.call = request->call};
    struct reader *body = &request->body;
    uint32_t version = reader_u32(body);
    bool has_version = !body->failed;
    struct bytes sdk_name = reader_sized8(body);
    struct bytes sdk_version = reader_sized8(body);
    if (has_version && version != IGGY_PROTOCOL_VERSION) {
        error_format(&login->call.err, HR_INCOMPATIBLE_VERSION,
                     "%.*s %.*s speaks protocol %" PRIu32 ".%" PRIu32 ".%" PRIu32
                     ", and this server speaks 0.11.0, that of Iggy 0.9.0",
                     BYTES_TEXT(sdk_name), BYTES_TEXT(sdk_version), version >> 20,
                     version >> 10 & 1023, version & 1023);
        refuse_for_good(request, IGGY_EVICT_WRONG_VERSION);
        return;
    }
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
