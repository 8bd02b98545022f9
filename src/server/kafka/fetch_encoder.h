/* Turns stored batches into those of a Fetch response. Any thread. */
#pragma once

#include "broker/consume.h"

/* The `encode` of a broker_poll. A Kafka batch goes out whole and as it came. */
enum hr_status fetch_encode(struct broker_poll *poll, struct cursor *cursor,
                            struct portion *portion);
