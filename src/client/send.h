/* What a producer shares with hr_send(). */
#pragma once

#include <headrace/messages.h>

#include "client/session.h"

/* Adds the body of a send. The request borrows the batch as by batch_lend(). */
void send_ask(struct request *request, struct reference stream, struct reference topic,
              struct partitioning partitioning, struct hr_batch *batch);

struct hr_receipt send_hear_receipt(struct reader *body, const struct hr_batch *batch,
                                    struct partitioning asked);
