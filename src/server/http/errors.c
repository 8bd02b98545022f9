#include "server/http/errors.h"

#include <stdio.h>

#include "wire/iggy/codes.h"
#include "json/writer.h"

const struct shape http_error_shape = SHAPE_OF_OBJECT(
    "Error", REQUIRED("id", &shape_u32, "Iggy's number for the error, or else the HTTP status."),
    REQUIRED("code", &shape_text, "The name that goes with the id."),
    REQUIRED("reason", &shape_text, "The cause, for people."),
    NULLABLE("field", &shape_text, "The part of the request that is at fault."));

static const struct error {
    enum hr_status status;
    unsigned http_status;
    const char *code;
    const char *field;
} errors[] = {
    {HR_INVALID_QUERY, 400, "invalid_command", NULL},
    {HR_MALFORMED, 400, "invalid_format", NULL},
    {HR_INVALID_ARGUMENT, 400, "invalid_format", NULL},
    {HR_TOO_LARGE, 413, "invalid_format", NULL},
    {HR_UNSUPPORTED, 400, "feature_unavailable", NULL},
    {HR_NOT_FOUND, 404, "resource_not_found", NULL},
    {HR_UNAUTHENTICATED, 401, "unauthenticated", NULL},
    {HR_DENIED, 403, "unauthorized", NULL},
    {HR_BAD_CREDENTIALS, 400, "invalid_credentials", NULL},
    {HR_BAD_TOKEN, 401, "invalid_personal_access_token", NULL},
    {HR_USER_NOT_FOUND, 404, "resource_not_found", "user_id"},
    {HR_USER_EXISTS, 400, "user_already_exists", "username"},
    {HR_INVALID_USERNAME, 400, "invalid_username", "username"},
    {HR_INVALID_PASSWORD, 400, "invalid_password", NULL},
    {HR_INVALID_USER_STATUS, 400, "invalid_user_status", "status"},
    {HR_TOO_MANY_USERS, 400, "users_limit_reached", NULL},
    {HR_ROOT_NOT_DELETABLE, 400, "cannot_delete_user", NULL},
    {HR_ROOT_NOT_RESTRICTABLE, 400, "cannot_change_permissions", NULL},
    {HR_TOKEN_NOT_FOUND, 404, "resource_not_found", "name"},
    {HR_TOKEN_EXISTS, 400, "personal_access_token_already_exists", "name"},
    {HR_INVALID_TOKEN_NAME, 400, "invalid_personal_access_token_name", "name"},
    {HR_TOO_MANY_TOKENS, 400, "personal_access_tokens_limit_reached", NULL},
    {HR_STREAM_NOT_FOUND, 404, "stream_id_not_found", "stream_id"},
    {HR_STREAM_EXISTS, 400, "stream_name_already_exists", "name"},
    {HR_INVALID_STREAM_NAME, 400, "invalid_stream_name", "name"},
    {HR_TOO_MANY_STREAMS, 400, "too_many_streams", NULL},
    {HR_TOPIC_NOT_FOUND, 404, "topic_id_not_found", "topic_id"},
    {HR_TOPIC_EXISTS, 400, "topic_name_already_exists", "name"},
    {HR_INVALID_TOPIC_NAME, 400, "invalid_topic_name", "name"},
    {HR_TOO_MANY_TOPICS, 400, "too_many_topics", NULL},
    {HR_INVALID_TOPIC_SIZE, 400, "invalid_topic_size", "max_topic_size"},
    {HR_PARTITION_NOT_FOUND, 404, "partition_not_found", "partition_id"},
    {HR_INVALID_PARTITION_COUNT, 400, "invalid_partitions_count", "partitions_count"},
    {HR_TOO_MANY_PARTITIONS, 400, "too_many_partitions", "partitions_count"},
    {HR_UNKNOWN_OPTION, 400, "unsupported_option_key", "options"},
    {HR_INVALID_OPTION, 400, "invalid_option_value", "options"},
    {HR_OPTION_NOT_UPDATABLE, 400, "option_not_updatable", "options"},
    {HR_OPTION_NOT_RESETTABLE, 400, "option_not_resettable", "options"},
    {HR_INVALID_REPLICATION, 400, "invalid_replication_factor", "options"},
    {HR_PARTITIONS_FIXED, 400, "partition_resize_disabled", NULL},
    {HR_READ_ONLY_OPTION, 400, "read_only_option", "options"},
    {HR_INVALID_ENCRYPTION_KEY, 400, "invalid_encryption_key", "options"},
    {HR_ENCRYPTION_UNAVAILABLE, 400, "stream_encryption_unavailable", "options"},
    {HR_CANNOT_DECRYPT, 500, "cannot_decrypt_data", NULL},
    {HR_INVALID_MESSAGE_COUNT, 400, "invalid_messages_count", "messages"},
    {HR_PAYLOAD_TOO_LARGE, 400, "too_big_message_payload", "payload"},
    {HR_HEADERS_TOO_LARGE, 400, "too_big_user_headers", "user_headers"},
    {HR_KEY_REQUIRED, 400, "key_required", "user_headers"},
    {HR_OFFSET_NOT_FOUND, 404, "consumer_offset_not_found", NULL},
    {HR_INVALID_OFFSET, 400, "invalid_offset", "offset"},
    {HR_TOO_MANY_OFFSETS, 400, "too_many_consumer_offsets", NULL},
    {HR_GROUP_NOT_FOUND, 404, "consumer_group_id_not_found", "group_id"},
    {HR_GROUP_EXISTS, 400, "consumer_group_name_already_exists", "name"},
    {HR_INVALID_GROUP_NAME, 400, "invalid_consumer_group_name", "name"},
    {HR_PARTITION_NOT_OWNED, 400, "consumer_group_partition_not_owned", "consumer_kind"},
    {HR_PARTITION_REPLACED, 409, "history_unavailable", "context"},
    {HR_AGAINST_POLICY, 409, "against_policy", NULL},
    {HR_BARRIER_NOT_FOUND, 404, "barrier_not_found", "group"},
    {HR_INVALID_BARRIER, 400, "invalid_barrier", NULL},
    {HR_CUT_NOT_FOUND, 404, "cut_not_found", "epoch"},
    {HR_CUT_UNUSABLE, 409, "cut_unusable", NULL},
    {HR_DISK_FULL, 507, "cannot_save_messages_to_segment", NULL},
    {HR_DAMAGED, 500, "cannot_read_message", NULL},
    {HR_IO, 500, "io_error", NULL},
};

/* In place of the rows above, and of status 429's. */
static const struct error errors_of_0_10[] = {
    {HR_MALFORMED, 400, "invalid_command", NULL},
    {HR_TOO_LARGE, 413, "invalid_size_bytes", "max_bytes"},
    {HR_BUSY, 429, "deferred_poll_capacity_exceeded", NULL},
};

/* Over TCP, Iggy's Python SDK words these errors itself. Over HTTP it shows the reason, which so
 * begins with the words that applications look for. */
static const struct {
    enum hr_status status;
    const char *words;
} openings[] = {
    {HR_UNKNOWN_OPTION, "Unsupported option key"},
    {HR_OPTION_NOT_UPDATABLE, "Option cannot be updated after creation"},
    {HR_OPTION_NOT_RESETTABLE, "Option cannot be reset"},
    {HR_READ_ONLY_OPTION, "Option is read-only"},
};

static const struct {
    unsigned status;
    const char *code;
} refusals[] = {
    {400, "bad_request"},
    {403, "forbidden"},
    {404, "not_found"},
    {405, "method_not_allowed"},
    {408, "request_timeout"},
    {413, "content_too_large"},
    {414, "uri_too_long"},
    {415, "unsupported_media_type"},
    {421, "misdirected_request"},
    {429, "too_many_requests"},
    {431, "request_header_fields_too_large"},
    {501, "not_implemented"},
    {503, "service_unavailable"},
};

static struct error error_of(enum hr_status status)
{
    for (size_t i = 0; i < ARRAY_LENGTH(errors); i++)
        if (errors[i].status == status)
            return errors[i];
    return (struct error){status, 500, "error", NULL};
}

unsigned http_status_of(enum hr_status status)
{
    return error_of(status).http_status;
}

static void put(struct buffer *out, uint32_t id, const char *code, const char *reason,
                const char *field)
{
    json_begin_object(out, NULL);
    json_put_number(out, "id", id);
    json_put_string(out, "code", code);
    json_put_string(out, "reason", reason);
    json_put_string(out, "field", field);
    json_end_object(out);
}

void http_put_error(struct buffer *out, enum hr_status status, bool of_0_10, const char *reason,
                    const char *field)
{
    struct error error = error_of(status);
    for (size_t i = 0; of_0_10 && i < ARRAY_LENGTH(errors_of_0_10); i++)
        if (errors_of_0_10[i].status == status)
            error = errors_of_0_10[i];
    struct hr_error worded;
    for (size_t i = 0; i < ARRAY_LENGTH(openings); i++) {
        if (openings[i].status == status) {
            (void)snprintf(worded.message, sizeof worded.message, "%s: %s", openings[i].words,
                           reason);
            reason = worded.message;
            break;
        }
    }
    put(out, iggy_code_in_dialect(status, of_0_10 ? IGGY_0_10 : IGGY_0_9), error.code, reason,
        field != NULL ? field : error.field);
}

void http_put_refusal(struct buffer *out, unsigned status, const char *reason)
{
    const char *code = "error";
    for (size_t i = 0; i < ARRAY_LENGTH(refusals); i++)
        if (refusals[i].status == status)
            code = refusals[i].code;
    put(out, status, code, reason, NULL);
}
