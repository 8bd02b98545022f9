/* What one loop counts of one protocol's connections and requests. Thread: that loop writes, and
 * any may read. Zeroed memory is a fresh one. */
#pragma once

#include "base/status_table.h"
#include "support/latencies.h"

enum protocol_id { PROTOCOL_IGGY, PROTOCOL_KAFKA, PROTOCOL_HTTP, PROTOCOL_COUNT };
enum request_kind { REQUEST_OTHER, REQUEST_SEND, REQUEST_POLL, REQUEST_KIND_COUNT };

struct meter {
    atomic_uint connections;
    struct latencies durations[REQUEST_KIND_COUNT];
    _Atomic uint64_t waits[REQUEST_KIND_COUNT];
    _Atomic uint64_t errors[STATUS_COUNT]; /* by status_index() */
};

/* The start of a request that has waited for news. Its duration would say nothing of the server. */
#define METER_WAITED 0

void meter_note_request(struct meter *meter, enum request_kind kind, uint64_t begun_us,
                        uint64_t now_us);

/* Ignores HR_OK. */
void meter_note_error(struct meter *meter, enum hr_status status);

/* Adds what `part` has counted to `sum`. */
void meter_add(struct meter *sum, const struct meter *part);
