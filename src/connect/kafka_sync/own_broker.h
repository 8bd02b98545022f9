/* Finds which broker of a cluster a sync is attached to. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

#include "base/error.h"

/* Each is HOST, HOST:PORT or [IPV6]:PORT, and `broker` may be several between commas if the second
 * is given or `all` is set. `advertised` may be NULL. */
MUST_USE enum hr_status own_broker_check(const char *broker, const char *advertised, bool all,
                                         struct hr_error *err);

/* Takes addresses that passed the check. It may look names up. */
MUST_USE enum hr_status own_broker_find(const rd_kafka_metadata_t *metadata, const char *broker,
                                        const char *advertised, int32_t *out_id,
                                        struct hr_error *err);
