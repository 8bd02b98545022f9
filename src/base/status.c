#include <headrace/status.h>

#include "base/compiler.h"

static const struct {
    enum hr_status status;
    const char *name;
} names[] = {
    {HR_OK, "ok"},
    {HR_INVALID_ARGUMENT, "invalid_argument"},
    {HR_NO_MEMORY, "no_memory"},
    {HR_IO, "io"},
    {HR_DISK_FULL, "disk_full"},
    {HR_DAMAGED, "damaged"},
    {HR_UNSUPPORTED, "unsupported"},
    {HR_WOULD_BLOCK, "would_block"},
    {HR_IN_USE, "in_use"},
    {HR_NOT_FOUND, "not_found"},
    {HR_TOO_LARGE, "too_large"},
    {HR_CANCELLED, "cancelled"},
    {HR_TIMEOUT, "timeout"},
    {HR_DISCONNECTED, "disconnected"},
    {HR_TLS, "tls"},
    {HR_MALFORMED, "malformed"},
    {HR_UNKNOWN_COMMAND, "unknown_command"},
    {HR_INCOMPATIBLE_VERSION, "incompatible_version"},
    {HR_STALE_CLIENT, "stale_client"},
    {HR_SERVER_ERROR, "server_error"},
    {HR_NOT_CONNECTED, "not_connected"},
    {HR_UNAUTHENTICATED, "unauthenticated"},
    {HR_DENIED, "denied"},
    {HR_BAD_CREDENTIALS, "bad_credentials"},
    {HR_BAD_TOKEN, "bad_token"},
    {HR_USER_NOT_FOUND, "user_not_found"},
    {HR_USER_EXISTS, "user_exists"},
    {HR_INVALID_USERNAME, "invalid_username"},
    {HR_INVALID_PASSWORD, "invalid_password"},
    {HR_INVALID_USER_STATUS, "invalid_user_status"},
    {HR_TOO_MANY_USERS, "too_many_users"},
    {HR_ROOT_NOT_DELETABLE, "root_not_deletable"},
    {HR_ROOT_NOT_RESTRICTABLE, "root_not_restrictable"},
    {HR_TOKEN_NOT_FOUND, "token_not_found"},
    {HR_TOKEN_EXISTS, "token_exists"},
    {HR_INVALID_TOKEN_NAME, "invalid_token_name"},
    {HR_TOO_MANY_TOKENS, "too_many_tokens"},
    {HR_STREAM_NOT_FOUND, "stream_not_found"},
    {HR_STREAM_EXISTS, "stream_exists"},
    {HR_INVALID_STREAM_NAME, "invalid_stream_name"},
    {HR_TOO_MANY_STREAMS, "too_many_streams"},
    {HR_TOPIC_NOT_FOUND, "topic_not_found"},
    {HR_TOPIC_EXISTS, "topic_exists"},
    {HR_INVALID_TOPIC_NAME, "invalid_topic_name"},
    {HR_TOO_MANY_TOPICS, "too_many_topics"},
    {HR_INVALID_TOPIC_SIZE, "invalid_topic_size"},
    {HR_PARTITION_NOT_FOUND, "partition_not_found"},
    {HR_INVALID_PARTITION_COUNT, "invalid_partition_count"},
    {HR_TOO_MANY_PARTITIONS, "too_many_partitions"},
    {HR_UNKNOWN_OPTION, "unknown_option"},
    {HR_INVALID_OPTION, "invalid_option"},
    {HR_BAD_MESSAGE_CHECKSUM, "bad_message_checksum"},
    {HR_BAD_BATCH_CHECKSUM, "bad_batch_checksum"},
    {HR_INVALID_MESSAGE_COUNT, "invalid_message_count"},
    {HR_PAYLOAD_TOO_LARGE, "payload_too_large"},
    {HR_HEADERS_TOO_LARGE, "headers_too_large"},
    {HR_OFFSET_NOT_FOUND, "offset_not_found"},
    {HR_INVALID_OFFSET, "invalid_offset"},
    {HR_TOO_MANY_OFFSETS, "too_many_offsets"},
    {HR_GROUP_NOT_FOUND, "group_not_found"},
    {HR_GROUP_EXISTS, "group_exists"},
    {HR_INVALID_GROUP_NAME, "invalid_group_name"},
    {HR_NOT_A_MEMBER, "not_a_member"},
    {HR_PARTITION_NOT_OWNED, "partition_not_owned"},
    {HR_NO_MESSAGE, "no_message"},
    {HR_END_REACHED, "end_reached"},
    {HR_BUFFER_FULL, "buffer_full"},
    {HR_BUFFER_TIMEOUT, "buffer_timeout"},
    {HR_PRODUCER_CLOSED, "producer_closed"},
    {HR_OUT_OF_SEQUENCE, "out_of_sequence"},
    {HR_OUTCOME_UNKNOWN, "outcome_unknown"},
};

const char *hr_status_name(enum hr_status status)
{
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (names[i].status == status)
            return names[i].name;
    return "unknown";
}
