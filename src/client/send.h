/* What a producer and an append share with hr_send(). */
#pragma once

#include <headrace/messages.h>

#include "client/session.h"

/* Ends the body with a batch that is not empty, which the request borrows as by batch_lend(). */
void send_put_batch(struct request *request, struct hr_batch *batch);

/* The whole body of a send, which ends so. */
void send_ask(struct request *request, struct reference stream, struct reference topic,
              struct partitioning partitioning, struct hr_batch *batch);

struct hr_receipt send_hear_receipt(struct reader *body, const struct hr_batch *batch,
                                    struct partitioning asked);
