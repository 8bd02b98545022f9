#include "wire/kafka/errors.h"

#include "base/compiler.h"

static const struct {
    enum hr_status status;
    int16_t error;
} errors[] = {
    {HR_OK, KAFKA_NO_ERROR},
    {HR_INVALID_OFFSET, 1},     /* OFFSET_OUT_OF_RANGE */
    {HR_BAD_BATCH_CHECKSUM, 2}, /* CORRUPT_MESSAGE */
    {HR_DAMAGED, 2},
    {HR_CANNOT_DECRYPT, 2},
    {HR_TOPIC_NOT_FOUND, 3}, /* UNKNOWN_TOPIC_OR_PARTITION */
    {HR_PARTITION_NOT_FOUND, 3},
    {HR_TOO_LARGE, 10},          /* MESSAGE_TOO_LARGE */
    {HR_INVALID_TOPIC_NAME, 17}, /* INVALID_TOPIC_EXCEPTION */
    {HR_STALE_GENERATION, 22},   /* ILLEGAL_GENERATION */
    {HR_NO_COMMON_PROTOCOL, 23}, /* INCONSISTENT_GROUP_PROTOCOL */
    {HR_INVALID_GROUP_NAME, 24}, /* INVALID_GROUP_ID */
    {HR_NOT_A_MEMBER, 25},       /* UNKNOWN_MEMBER_ID */
    {HR_INVALID_SESSION_TIMEOUT, 26},
    {HR_REBALANCING, 27}, /* REBALANCE_IN_PROGRESS */
    {HR_DENIED, 29},      /* TOPIC_AUTHORIZATION_FAILED */
    {HR_UNAUTHENTICATED, 29},
    {HR_INVALID_TIME, 32},            /* INVALID_TIMESTAMP */
    {HR_TOPIC_EXISTS, 36},            /* TOPIC_ALREADY_EXISTS */
    {HR_INVALID_PARTITION_COUNT, 37}, /* INVALID_PARTITIONS */
    {HR_TOO_MANY_PARTITIONS, 37},
    {HR_INVALID_OPTION, 40}, /* INVALID_CONFIG */
    {HR_UNKNOWN_OPTION, 40},
    {HR_INVALID_TOPIC_SIZE, 40},
    {HR_INVALID_ARGUMENT, KAFKA_INVALID_REQUEST},
    {HR_AGAINST_POLICY, 44}, /* POLICY_VIOLATION */
    {HR_PARTITIONS_FIXED, 44},
    {HR_TOO_MANY_TOPICS, 44},
    {HR_OUT_OF_SEQUENCE, 45}, /* OUT_OF_ORDER_SEQUENCE_NUMBER */
    {HR_FENCED, 47},          /* INVALID_PRODUCER_EPOCH */
    {HR_IO, 56},              /* KAFKA_STORAGE_ERROR, which clients retry */
    {HR_DISK_FULL, 56},
    {HR_NO_MEMORY, 56},
    {HR_CANCELLED, 56},
    {HR_GROUP_IN_USE, 68},    /* NON_EMPTY_GROUP */
    {HR_GROUP_NOT_FOUND, 69}, /* GROUP_ID_NOT_FOUND */
    {HR_MEMBER_ID_REQUIRED, 79},
    {HR_GROUP_FULL, 81}, /* GROUP_MAX_SIZE_REACHED */
    {HR_INVALID_RECORD, 87},
    {HR_KEY_REQUIRED, 87},
};

int16_t kafka_error_of_status(enum hr_status status)
{
    for (size_t i = 0; i < ARRAY_LENGTH(errors); i++)
        if (errors[i].status == status)
            return errors[i].error;
    return KAFKA_UNKNOWN_SERVER_ERROR;
}

int16_t kafka_group_error_of_status(enum hr_status status)
{
    switch (status) {
    case HR_DENIED:
        return KAFKA_GROUP_AUTHORIZATION_FAILED;
    case HR_FENCED:
        return KAFKA_FENCED_INSTANCE_ID;
    case HR_TOO_LARGE:
        return KAFKA_INVALID_REQUEST;
    case HR_UNAUTHENTICATED: /* the connection ends, and the next login decides */
    case HR_IO:
    case HR_DISK_FULL:
    case HR_NO_MEMORY:
    case HR_CANCELLED:
        return KAFKA_COORDINATOR_NOT_AVAILABLE;
    default:
        return kafka_error_of_status(status);
    }
}
