#include "connect/sources/fluss/frame.h"

#include "base/arena.h"
#include "base/big_endian.h"

enum { REPLY_SUCCESS, REPLY_REFUSAL, REPLY_SERVER_FAILURE };

/* Two bytes of protobuf can unpack to a hundred, so what a reply may take beyond its own size is
 * limited. This is enough for the leaders of as many buckets as a table can have. */
enum { UNPACK_EXTRA_MAX = 48 * MIB, ALLOCATION_OVERHEAD = 32 };

struct budget {
    struct arena arena;
    size_t left;
    bool is_spent;
};

void fluss_request_encode(struct buffer *out, enum fluss_call call, uint32_t id,
                          const ProtobufCMessage *body)
{
    size_t size = protobuf_c_message_get_packed_size(body);
    buffer_put_be(out, 4, (int64_t)size + 8);
    buffer_put_be(out, 2, call);
    buffer_put_be(out, 2, 0);
    buffer_put_be(out, 4, id);
    uint8_t *room = buffer_extend(out, size);
    if (room != NULL)
        protobuf_c_message_pack(body, room);
}

static void *budget_allocate(void *context, size_t size)
{
    struct budget *budget = context;
    budget->is_spent |= size > budget->left || budget->left - size < ALLOCATION_OVERHEAD;
    if (budget->is_spent)
        return NULL;
    budget->left -= size + ALLOCATION_OVERHEAD;
    return arena_allocate(&budget->arena, size);
}

static void budget_keep(void *context, void *allocation)
{
    (void)context;
    (void)allocation;
}

static enum hr_status unpack(const ProtobufCMessageDescriptor *type, struct bytes body, void **out,
                             struct hr_error *err)
{
    struct budget budget = {.left = body.size + UNPACK_EXTRA_MAX};
    ProtobufCAllocator allocator = {budget_allocate, budget_keep, &budget};
    *out = protobuf_c_message_unpack(type, &allocator, body.size, body.data);
    if (*out != NULL)
        return HR_OK;
    arena_free(budget.arena.any);
    if (budget.is_spent)
        return error_set(err, HR_TOO_LARGE, "Fluss's reply has too many parts");
    if (budget.arena.failed)
        return error_no_memory(err);
    return error_set(err, HR_MALFORMED, "Fluss's reply is damaged: it is no valid %s",
                     type->short_name);
}

static const ProtobufCMessageDescriptor *reply_type(enum fluss_call call)
{
    switch (call) {
    case FLUSS_CALL_VERSIONS:
        return &pb__versions_reply__descriptor;
    case FLUSS_CALL_TABLE:
        return &pb__table_reply__descriptor;
    case FLUSS_CALL_PARTITIONS:
        return &pb__partitions_reply__descriptor;
    case FLUSS_CALL_SCHEMA:
        return &pb__schema_reply__descriptor;
    case FLUSS_CALL_METADATA:
        return &pb__metadata_reply__descriptor;
    case FLUSS_CALL_FETCH:
        return &pb__fetch_reply__descriptor;
    case FLUSS_CALL_OFFSETS:
        return &pb__offsets_reply__descriptor;
    default:
        return &pb__login_reply__descriptor;
    }
}

enum hr_status fluss_reply_parse(struct bytes frame, enum fluss_call call, uint32_t id, void **out,
                                 struct hr_error *err)
{
    struct reader r = reader_of(frame);
    uint8_t kind = reader_u8(&r);
    if (kind != REPLY_SERVER_FAILURE)
        reader_require(&r, (uint32_t)reader_be(&r, 4) == id);
    if (r.failed || kind > REPLY_SERVER_FAILURE)
        return error_set(err, HR_MALFORMED, "Fluss's reply is damaged: it answers no request");
    if (kind == REPLY_SUCCESS)
        return unpack(reply_type(call), reader_rest(&r), out, err);

    void *unpacked;
    enum hr_status status = unpack(&pb__failure__descriptor, reader_rest(&r), &unpacked, err);
    if (status != HR_OK)
        return status;
    const Pb__Failure *failure = unpacked;
    status = fluss_refusal(failure->code, failure->message, err);
    arena_free(failure);
    return status;
}

static enum hr_status status_of(int32_t code)
{
    switch (code) {
    case FLUSS_UNSUPPORTED_VERSION:
        return HR_UNSUPPORTED;
    case FLUSS_NO_DATABASE:
    case FLUSS_NO_TABLE:
        return HR_NOT_FOUND;
    case FLUSS_BAD_LOGIN:
        return HR_BAD_CREDENTIALS;
    case FLUSS_DENIED:
        return HR_DENIED;
    default:
        return HR_SERVER_ERROR;
    }
}

enum hr_status fluss_refusal(int32_t code, const char *message, struct hr_error *err)
{
    message = message != NULL ? message : "no reason given";
    int length = (int)MIN(strcspn(message, "\r\n"), 300U); /* a stack trace may follow */
    return error_set(err, status_of(code), "Fluss answers with error %d: %.*s", code, length,
                     message);
}
