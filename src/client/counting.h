/* Asking for a topic's number of partitions. Any thread. */
#pragma once

#include "client/session.h"

struct counting {
    struct request request;
    struct request_kind kind;
    uint32_t partition_count; /* the result */
};

/* With `to_send`, Headrace asks only for the right to send. `finish` may be NULL. */
void counting_init(struct counting *counting, const struct session *session, bool to_send,
                   struct reference stream, struct reference topic,
                   void (*finish)(struct request *request, const struct hr_error *error));
