#include "client/counting.h"

#include "client/errors.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/extensions.h"

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    (void)frame;
    struct counting *counting = CONTAINER_OF(request, struct counting, request);
    if (request->kind->code == IGGY_GET_TOPIC && !reader_has_more(body))
        return error_set_with_code(err, HR_TOPIC_NOT_FOUND, "there is no such stream or topic");
    counting->partition_count =
        request->kind->code == IGGY_GET_TOPIC ? iggy_hear_partition_count(body) : reader_u32(body);
    reader_require(body, counting->partition_count <= IGGY_PARTITIONS_MAX);
    return HR_OK;
}

void counting_init(struct counting *counting, const struct session *session, bool to_send,
                   struct reference stream, struct reference topic,
                   void (*finish)(struct request *request, const struct hr_error *error))
{
    bool can_route = to_send && session_has_feature(session, HR_FEATURE_IDEMPOTENCE);
    counting->kind = (struct request_kind){.action = "find topic",
                                           .operation = IGGY_OP_READ,
                                           .code = can_route ? EXTENSION_ROUTE : IGGY_GET_TOPIC,
                                           .decode = decode,
                                           .finish = finish};
    request_init(&counting->request, &counting->kind);
    iggy_ask_route(&counting->request.head, stream, topic);
}
