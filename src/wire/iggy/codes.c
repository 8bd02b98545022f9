#include "wire/iggy/codes.h"

enum { CODE_UNSPECIFIED = 1 };

/* Each direction takes the first row that matches. */
static const struct {
    enum hr_status status;
    uint32_t code;
} codes[] = {
    {HR_OK, 0},
    {HR_UNKNOWN_COMMAND, 3},
    {HR_MALFORMED, 4},
    {HR_UNSUPPORTED, 5},
    {HR_NOT_FOUND, 20},
    {HR_STALE_CLIENT, 30},
    {HR_UNAUTHENTICATED, 40},
    {HR_DENIED, 41},
    {HR_BAD_CREDENTIALS, 42},
    {HR_INVALID_USERNAME, 43},
    {HR_INVALID_PASSWORD, 44},
    {HR_INVALID_USER_STATUS, 45},
    {HR_USER_EXISTS, 46},
    {HR_ROOT_NOT_DELETABLE, 48},
    {HR_ROOT_NOT_RESTRICTABLE, 49},
    {HR_INVALID_TOKEN_NAME, 50},
    {HR_TOKEN_EXISTS, 51},
    {HR_TOO_MANY_TOKENS, 52},
    {HR_BAD_TOKEN, 53},
    {HR_TOO_MANY_USERS, 55},
    {HR_INVALID_ENCRYPTION_KEY, 70},
    {HR_CANNOT_DECRYPT, 72},
    {HR_REQUEST_TOO_OLD, 85},
    {HR_PARTITION_REPLACED, 87},
    {HR_BUSY, 90},
    {HR_UNKNOWN_PRODUCER, 94},
    {HR_PARTITION_REQUIRED, 95},
    {HR_STREAM_NOT_FOUND, 1009},
    {HR_STREAM_NOT_FOUND, 1010},
    {HR_STREAM_EXISTS, 1012},
    {HR_INVALID_STREAM_NAME, 1013},
    {HR_INVALID_TOPIC_SIZE, 1019},
    {HR_TOO_MANY_STREAMS, 1020},
    {HR_TOPIC_NOT_FOUND, 2010},
    {HR_TOPIC_NOT_FOUND, 2011},
    {HR_TOPIC_EXISTS, 2013},
    {HR_INVALID_TOPIC_NAME, 2014},
    {HR_TOO_MANY_PARTITIONS, 2015},
    {HR_INVALID_REPLICATION, 2018},
    {HR_INVALID_PARTITION_COUNT, 2019},
    {HR_TOO_MANY_TOPICS, 2021},
    {HR_PARTITIONS_FIXED, 2023},
    {HR_PARTITION_NOT_FOUND, 3007},
    {HR_OFFSET_NOT_FOUND, 3021},
    {HR_TOO_MANY_OFFSETS, 3024},
    {HR_DISK_FULL, 4006}, /* "cannot save messages to segment": Iggy has nothing closer */
    {HR_INVALID_MESSAGE_COUNT, 4009},
    {HR_DAMAGED, 4011}, /* "cannot read message" */
    {HR_HEADERS_TOO_LARGE, 4017},
    {HR_PAYLOAD_TOO_LARGE, 4022},
    {HR_BAD_MESSAGE_CHECKSUM, 4027},
    {HR_BAD_BATCH_CHECKSUM, 4039},
    {HR_UNKNOWN_OPTION, 4041},
    {HR_INVALID_OPTION, 4042},
    {HR_BUFFER_TIMEOUT, 4052}, /* these three never travel */
    {HR_BUFFER_FULL, 4055},
    {HR_PRODUCER_CLOSED, 4057},
    {HR_INVALID_OFFSET, 4100},
    {HR_OPTION_NOT_UPDATABLE, 4103},
    {HR_OPTION_NOT_RESETTABLE, 4104},
    {HR_READ_ONLY_OPTION, 4105},
    {HR_ENCRYPTION_UNAVAILABLE, 4106},
    {HR_GROUP_NOT_FOUND, 5000},
    {HR_GROUP_NOT_FOUND, 5003},
    {HR_GROUP_EXISTS, 5004},
    {HR_INVALID_GROUP_NAME, 5005},
    {HR_NOT_A_MEMBER, 5006},
    {HR_PARTITION_NOT_OWNED, 5009},
    {HR_IO, 13000},
    {HR_OUT_OF_SEQUENCE, 20001}, /* from 20000 up they are ours */
    {HR_OUTCOME_UNKNOWN, 20002},
    {HR_KEY_REQUIRED, 20003},
    {HR_GROUP_IN_USE, 20004},
    {HR_AGAINST_POLICY, 20005},
    {HR_BARRIER_NOT_FOUND, 20006},
    {HR_INVALID_BARRIER, 20007},
    {HR_CUT_NOT_FOUND, 20008},
    {HR_CUT_UNUSABLE, 20009},
    {HR_FENCED, 20010},
    {HR_INVALID_RECORD, 20011},
    {HR_INCOMPATIBLE_VERSION, 14003},
    {HR_USER_NOT_FOUND, 20},
    {HR_TOKEN_NOT_FOUND, 20},
    {HR_INVALID_QUERY, 3},
    {HR_INVALID_ARGUMENT, 4},
    {HR_TOO_LARGE, 4},
};

uint32_t iggy_code_of_status(enum hr_status status)
{
    for (size_t i = 0; i < ARRAY_LENGTH(codes); i++)
        if (codes[i].status == status)
            return codes[i].code;
    return CODE_UNSPECIFIED;
}

uint32_t iggy_code_in_dialect(enum hr_status status, enum iggy_dialect dialect)
{
    switch (dialect == IGGY_0_9 ? HR_OK : status) {
    case HR_MALFORMED:
        return 3;
    case HR_CANCELLED:
        return 58; /* "not admitted" */
    case HR_TOO_LARGE:
        return 80;
    case HR_OUT_OF_SEQUENCE:
        return 92;
    case HR_FENCED:
        return 93;
    default:
        return iggy_code_of_status(status);
    }
}

enum hr_status iggy_status_of_code(uint32_t code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(codes); i++)
        if (codes[i].code == code)
            return codes[i].status;
    return HR_SERVER_ERROR;
}

enum hr_status iggy_status_of_eviction(uint8_t reason)
{
    switch (reason) {
    case IGGY_EVICT_BAD_CREDENTIALS:
        return HR_BAD_CREDENTIALS;
    case IGGY_EVICT_BAD_TOKEN:
        return HR_BAD_TOKEN;
    case IGGY_EVICT_STALE_CLIENT:
        return HR_STALE_CLIENT;
    case IGGY_EVICT_WRONG_VERSION:
        return HR_INCOMPATIBLE_VERSION;
    case IGGY_EVICT_MALFORMED_LOGIN:
        return HR_MALFORMED;
    default:
        return HR_UNAUTHENTICATED;
    }
}
