#include "server/meter.h"

void meter_note_request(struct meter *meter, enum request_kind kind, uint64_t begun_us,
                        uint64_t now_us)
{
    if (begun_us == METER_WAITED)
        meter->waits[kind]++;
    else
        latencies_note(&meter->durations[kind], now_us - begun_us);
}

void meter_note_error(struct meter *meter, enum hr_status status)
{
    if (status != HR_OK)
        meter->errors[status_index(status)]++;
}

void meter_add(struct meter *sum, const struct meter *part)
{
    sum->connections += part->connections;
    for (size_t kind = 0; kind < REQUEST_KIND_COUNT; kind++) {
        latencies_add(&sum->durations[kind], &part->durations[kind]);
        sum->waits[kind] += part->waits[kind];
    }
    for (size_t i = 0; i < STATUS_COUNT; i++)
        sum->errors[i] += part->errors[i];
}
