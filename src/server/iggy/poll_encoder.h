/* Turns stored batches into those of a poll's reply. Any thread. */
#pragma once

#include "broker/consume.h"

/* The `encode` of a broker_poll. Message frames always go out as they came in; only the header in
 * front of them is written here. */
enum hr_status poll_encode(struct broker_poll *poll, struct cursor *cursor,
                           struct portion *portion);

enum { POLL_PREFIX_BYTES = 16 }; /* from 0.10 on, a context follows */

/* What the reply has before its batches, once the poll is done. */
void poll_encode_prefix(const struct broker_poll *poll, uint8_t out[POLL_PREFIX_BYTES]);
