/* The sink `http`: a request for each message or each batch, at least once. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/units.h"
#include "connect/sinks/http_target.h"
#include "connect/sinks/message_json.h"
#include "connect/sinks/sinks.h"
#include "json/scan.h"
#include "json/writer.h"

enum format { FORMAT_PAYLOAD, FORMAT_ARRAY, FORMAT_LINES };

/* Servers commonly refuse a header of 8 KiB, and some do it by closing the connection. */
enum { KEY_BYTES_MAX = 4096, ENCODED_NAME_CAPACITY = 3 * UINT8_MAX + 1 };

struct http_settings {
    char *url, *ca_file;
    unsigned method, format;
    struct settings_list headers;
    uint64_t timeout_us;
};

#define FIELD(name) offsetof(struct http_settings, name)

static const char *const methods[] = {"POST", "PUT", "PATCH", NULL};

/* clang-format off */
static const struct setting rows[] = {
    {"url", FIELD(url), .type = SETTING_TEXT, .required = true, .secret = true,
     .help = "Where to send, with http:// or https://."},
    {"method", FIELD(method), "POST", .type = SETTING_CHOICE, .choices = methods,
     .help = "The method of each request."},
    {"format", FIELD(format), "payload", .type = SETTING_CHOICE,
     .choices = (const char *const[]){"payload", "array", "lines", NULL},
     .help = "What a body holds: one message's payload, or a batch of whole messages as a JSON "
             "array or as JSON Lines."},
    {"headers", FIELD(headers), .type = SETTING_LIST, .pairs = true, .secret = true,
     .help = "Headers for every request."},
    {"timeout", FIELD(timeout_us), "30s", .type = SETTING_DURATION, .min = MILLISECOND_US,
     .max = 3600 * SECOND_US, .help = "How long a request may take, with connecting."},
    {"ca_file", FIELD(ca_file), .type = SETTING_TEXT, .path = true,
     .help = "The authorities to trust, in PEM, in place of the system's."},
};
/* clang-format on */

static enum hr_status check_settings(const struct settings_loader *loader, void *values,
                                     struct hr_error *err)
{
    const struct http_settings *settings = values;
    const char *key = "url";
    enum hr_status status = http_check_url(settings->url, err);
    for (size_t i = 0; status == HR_OK && i < settings->headers.count; i++) {
        key = "headers";
        status = http_check_header(settings->headers.items[i], err);
    }
    if (status != HR_OK)
        settings_blame(loader, key, err);
    return status;
}

struct http {
    struct connector *connector;
    const struct http_settings *settings;
    struct http_target *target;
    char stream[ENCODED_NAME_CAPACITY], topic[ENCODED_NAME_CAPACITY];
    struct buffer body;
};

/* A name may hold any character, and a header may not. */
static void percent_encode(const char *name, char out[ENCODED_NAME_CAPACITY])
{
    size_t used = 0;
    for (; *name != '\0' && used + 3 < ENCODED_NAME_CAPACITY; name++) {
        uint8_t c = (uint8_t)*name;
        bool is_plain = isalnum(c) || strchr("-._~", c) != NULL;
        used += (size_t)snprintf(out + used, 4, is_plain ? "%c" : "%%%02X", c);
    }
}

static enum hr_status http_open(struct connector *connector, const void *values, void **out_state,
                                struct hr_error *err)
{
    const struct http_settings *settings = values;
    struct http *sink = malloc(sizeof *sink);
    if (sink == NULL)
        return error_no_memory(err);
    *sink = (struct http){.connector = connector, .settings = settings};
    percent_encode(connector_topic(connector).stream, sink->stream);
    percent_encode(connector_topic(connector).topic, sink->topic);
    struct http_target_config config = {settings->url, methods[settings->method], settings->ca_file,
                                        &settings->headers, settings->timeout_us};
    enum hr_status status = http_target_open(connector, &config, &sink->target, err);
    if (status == HR_OK)
        *out_state = sink;
    else
        free(sink);
    return status;
}

static void http_close(void *state)
{
    struct http *sink = state;
    http_target_close(sink->target);
    buffer_free(&sink->body);
    free(sink);
}

static enum hr_status send_payload(struct http *sink, const struct sink_batch *batch,
                                   const struct sink_message *message, struct hr_error *err)
{
    if (message->key.size > KEY_BYTES_MAX)
        return error_set(err, HR_INVALID_RECORD,
                         "a key of over %d bytes fits no header; `format: array` takes it",
                         KEY_BYTES_MAX);
    struct http_target *target = sink->target;
    const struct hr_polled_message *stored = message->stored;
    struct units_digits id = units_format_u128((struct u128){stored->id.low, stored->id.high});
    bool is_json = json_scan_value(message->payload, NULL) == HR_OK;
    http_target_add_header(target, "Content-Type", "%s",
                           is_json ? "application/json" : "application/octet-stream");
    http_target_add_header(target, "Headrace-Stream", "%s", sink->stream);
    http_target_add_header(target, "Headrace-Topic", "%s", sink->topic);
    http_target_add_header(target, "Headrace-Partition", "%" PRIu32, batch->partition);
    http_target_add_header(target, "Headrace-Offset", "%" PRIu64, stored->offset);
    http_target_add_header(target, "Headrace-Id", "%s", id.text);
    http_target_add_header(target, "Headrace-Time-Us", "%" PRIu64, message->time_us);
    http_target_add_header(target, "Idempotency-Key", "%" PRIx64 "-%" PRIx64 "-%" PRIu64,
                           batch->to.server_id, batch->to.identity, stored->offset);
    if (message->key.data != NULL) {
        char key[BASE64_CAPACITY(KEY_BYTES_MAX)];
        base64_encode(message->key, BASE64_STANDARD, key);
        http_target_add_header(target, "Headrace-Key", "%s", key);
    }
    if (message->payload.data == NULL)
        http_target_add_header(target, "Headrace-Tombstone", "true");
    return http_target_send(target, message->payload, err);
}

static enum hr_status send_batch(struct http *sink, const struct sink_batch *batch,
                                 struct hr_error *err)
{
    bool is_array = sink->settings->format == FORMAT_ARRAY;
    struct buffer *body = &sink->body;
    body->size = 0;
    if (is_array)
        json_begin_array(body, NULL);
    for (size_t i = 0; i < batch->count; i++) {
        message_json_put(body, connector_topic(sink->connector), batch->partition,
                         &batch->messages[i]);
        if (!is_array)
            buffer_put_u8(body, '\n');
    }
    if (is_array)
        json_end_array(body);
    if (body->failed)
        return error_no_memory(err);
    http_target_add_header(sink->target, "Content-Type", "%s",
                           is_array ? "application/json" : "application/x-ndjson");
    return http_target_send(sink->target, buffer_bytes(body), err);
}

static enum hr_status http_deliver(void *state, const struct sink_batch *batch,
                                   struct sink_outcome *outcome, struct hr_error *err)
{
    struct http *sink = state;
    if (sink->settings->format != FORMAT_PAYLOAD)
        return send_batch(sink, batch, err);
    for (size_t i = 0; i < batch->count; i++) {
        enum hr_status status = connector_is_stopping(sink->connector)
                                    ? error_set(err, HR_CANCELLED, "stopped within a batch")
                                    : send_payload(sink, batch, &batch->messages[i], err);
        if (status != HR_OK) {
            *outcome = (struct sink_outcome){i, .knows_culprit = status == HR_INVALID_RECORD};
            return status;
        }
    }
    return HR_OK;
}

static const struct settings_table table = {
    .summary = "Sends a request for each message or batch, at least once.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .finish = check_settings};

const struct sink_kind http_sink = {
    {"http", &table, sizeof(struct http_settings), http_open, http_close},
    .deliver = http_deliver,
};
