#include "wire/iggy/operations.h"

static const struct {
    uint32_t code;
    enum iggy_operation operation;
} operations[] = {
    {33, IGGY_OP_CREATE_USER},
    {34, IGGY_OP_DELETE_USER},
    {35, IGGY_OP_UPDATE_USER},
    {36, IGGY_OP_UPDATE_PERMISSIONS},
    {37, IGGY_OP_CHANGE_PASSWORD},
    {IGGY_OLD_LOGIN, IGGY_OP_LOGIN},
    {39, IGGY_OP_LOGOUT},
    {40, IGGY_OP_LOGIN},
    {42, IGGY_OP_CREATE_TOKEN},
    {43, IGGY_OP_DELETE_TOKEN},
    {IGGY_OLD_TOKEN_LOGIN, IGGY_OP_LOGIN},
    {45, IGGY_OP_LOGIN},
    {101, IGGY_OP_SEND},
    {121, IGGY_OP_STORE_OFFSET},
    {122, IGGY_OP_DELETE_OFFSET},
    {202, IGGY_OP_CREATE_STREAM},
    {203, IGGY_OP_DELETE_STREAM},
    {204, IGGY_OP_UPDATE_STREAM},
    {205, IGGY_OP_PURGE_STREAM},
    {302, IGGY_OP_CREATE_TOPIC},
    {303, IGGY_OP_DELETE_TOPIC},
    {304, IGGY_OP_UPDATE_TOPIC},
    {305, IGGY_OP_PURGE_TOPIC},
    {402, IGGY_OP_CREATE_PARTITIONS},
    {403, IGGY_OP_DELETE_PARTITIONS},
    {503, IGGY_OP_DELETE_SEGMENTS},
    {602, IGGY_OP_CREATE_GROUP},
    {603, IGGY_OP_DELETE_GROUP},
    {604, IGGY_OP_JOIN_GROUP},
    {605, IGGY_OP_LEAVE_GROUP},
};

enum iggy_operation iggy_operation_of_code(uint32_t code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(operations); i++)
        if (operations[i].code == code)
            return operations[i].operation;
    return IGGY_OP_READ;
}
