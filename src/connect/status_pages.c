/* The connectors' statuses as JSON, as Prometheus metrics, and as a health check. */
#include "connect/status.h"

#include <stdio.h>

#include "command/name.h"
#include "connect/kinds.h"
#include "support/metrics.h"
#include "json/writer.h"

enum { HTTP_OK = 200, HTTP_UNAVAILABLE = 503 };

static const char *const state_names[] = {
    [CONNECTOR_STARTING] = "starting", [CONNECTOR_RUNNING] = "running",
    [CONNECTOR_DEGRADED] = "degraded", [CONNECTOR_RETRYING] = "retrying",
    [CONNECTOR_FAILED] = "failed",     [CONNECTOR_STOPPED] = "stopped",
};

#define FIGURE(name) #name, offsetof(struct connector_status, name)

static const struct figure {
    const char *name;
    size_t offset;
    bool is_counter;
    const char *help;
} figures[] = {
    {FIGURE(messages), true, "Messages stored or delivered."},
    {FIGURE(bytes), true, "Bytes of those messages."},
    {FIGURE(dead_letters), true, "Messages sent to the dead-letter topic."},
    {FIGURE(failures), true, "Times that the connector has failed."},
    {FIGURE(gaps), true, "Times that messages were removed before they could be read."},
    {FIGURE(gap_offsets), true, "Offsets in those gaps."},
    {FIGURE(lag), false, "Offsets yet to be read, over all splits or partitions."},
    {FIGURE(splits), false, "Splits or partitions that are being read."},
    {FIGURE(faulty_parts), false, "Parts, such as topics, that have a fault while the rest runs."},
};

static uint64_t value_of(const struct connector_status *status, const struct figure *figure)
{
    return *(const uint64_t *)(const void *)((const char *)status + figure->offset);
}

static const char *type_of(const struct connector_config *config)
{
    return config->source != NULL ? "source" : "sink";
}

static const char *kind_of(const struct connector_config *config)
{
    return kind_base((struct kind){config->source, config->sink})->name;
}

static void put_topic(struct buffer *out, const char *key, struct connector_topic names)
{
    if (names.stream == NULL) {
        json_put_null(out, key);
        return;
    }
    struct hr_ref topic = hr_by_name(names.topic);
    json_put_string(out, key,
                    name_path(hr_by_name(names.stream), names.topic != NULL ? &topic : NULL).text);
}

unsigned status_write_json(const struct connector_status *all, size_t count, struct buffer *out)
{
    json_begin_object(out, NULL);
    json_begin_array(out, "connectors");
    for (const struct connector_status *status = all; status < all + count; status++) {
        json_begin_object(out, NULL);
        json_put_string(out, "name", status->config->name);
        json_put_string(out, "type", type_of(status->config));
        json_put_string(out, "kind", kind_of(status->config));
        put_topic(out, "topic", status->config->topic);
        json_put_string(out, "state", state_names[status->state]);
        for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
            json_put_number(out, figures[i].name, value_of(status, &figures[i]));
        json_put_string(out, "error", status->error[0] != '\0' ? status->error : NULL);
        json_put_string(out, "last_gap", status->last_gap[0] != '\0' ? status->last_gap : NULL);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    buffer_put_u8(out, '\n');
    return HTTP_OK;
}

#define CONNECTOR_LABELS(config)                                        \
    LABEL("connector", (config)->name), LABEL("type", type_of(config)), \
        LABEL("kind", kind_of(config))

unsigned status_write_metrics(const struct connector_status *all, size_t count, struct buffer *out)
{
    struct metrics metrics = {.out = out};
    metrics_begin(&metrics, "connector_state", METRIC_GAUGE,
                  "1 for the state that the connector is in.");
    for (size_t i = 0; i < count; i++)
        for (size_t state = 0; state < ARRAY_LENGTH(state_names); state++)
            metrics_put(&metrics,
                        LABELS(CONNECTOR_LABELS(all[i].config), LABEL("state", state_names[state])),
                        all[i].state == state);
    for (const struct figure *figure = figures; figure < figures + ARRAY_LENGTH(figures);
         figure++) {
        char name[48];
        (void)snprintf(name, sizeof name, "connector_%s", figure->name);
        metrics_begin(&metrics, name, figure->is_counter ? METRIC_COUNTER : METRIC_GAUGE,
                      figure->help);
        for (size_t i = 0; i < count; i++)
            metrics_put(&metrics, LABELS(CONNECTOR_LABELS(all[i].config)),
                        value_of(&all[i], figure));
    }
    return HTTP_OK;
}

unsigned status_write_health(const struct connector_status *all, size_t count, struct buffer *out)
{
    unsigned code = HTTP_OK;
    for (size_t i = 0; i < count; i++) {
        if (all[i].state != CONNECTOR_RUNNING) {
            BUFFER_PUT_TEXTS(out, all[i].config->name, ": ", state_names[all[i].state], "\n");
            code = HTTP_UNAVAILABLE;
        }
    }
    if (code == HTTP_OK)
        BUFFER_PUT_TEXTS(out, "ok\n");
    return code;
}
