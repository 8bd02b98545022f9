/* The sinks `jsonl` and `stdout`: a line for each message, at least once. */
#include <stdlib.h>

#include "base/text.h"
#include "connect/sinks/line_file.h"
#include "connect/sinks/message_json.h"
#include "connect/sinks/sinks.h"

enum format { FORMAT_MESSAGE, FORMAT_PAYLOAD };

struct jsonl_settings {
    unsigned format;
    char *path;
};

/* clang-format off */
static const struct setting rows[] = {
    {"format", offsetof(struct jsonl_settings, format), "message", .type = SETTING_CHOICE,
     .choices = (const char *const[]){"message", "payload", NULL},
     .help = "What a line holds: the whole message as JSON, or only its payload."},
    {"path", offsetof(struct jsonl_settings, path), .type = SETTING_TEXT, .path = true,
     .help = "The file to append to. Without it, lines go to standard output."},
};
/* clang-format on */

struct jsonl {
    const struct jsonl_settings *settings;
    struct connector_topic topic;
    struct line_file file;
    struct buffer lines;
};

static enum hr_status jsonl_open(struct connector *connector, const void *settings,
                                 void **out_state, struct hr_error *err)
{
    struct jsonl *sink = malloc(sizeof *sink);
    if (sink == NULL)
        return error_no_memory(err);
    *sink = (struct jsonl){.settings = settings, .topic = connector_topic(connector)};
    enum hr_status status = line_file_open(&sink->file, connector, sink->settings->path, err);
    if (status == HR_OK)
        *out_state = sink;
    else
        free(sink);
    return status;
}

static void jsonl_close(void *state)
{
    struct jsonl *sink = state;
    line_file_close(&sink->file);
    buffer_free(&sink->lines);
    free(sink);
}

/* Returns why it cannot be a line, or NULL. */
static const char *put_payload(struct buffer *out, struct bytes payload)
{
    if (payload.data == NULL)
        return "a tombstone has no payload";
    if (message_json_put_embedded(out, payload))
        return NULL;
    if (!text_is_utf8(payload) || memchr(payload.data, '\n', payload.size) != NULL)
        return "the payload is neither JSON nor one line of UTF-8";
    buffer_put(out, payload.data, payload.size);
    return NULL;
}

static enum hr_status jsonl_deliver(void *state, const struct sink_batch *batch,
                                    struct sink_outcome *outcome, struct hr_error *err)
{
    struct jsonl *sink = state;
    const char *fault = NULL;
    size_t count = 0;
    for (sink->lines.size = 0; count < batch->count; count++) {
        const struct sink_message *message = &batch->messages[count];
        if (sink->settings->format == FORMAT_MESSAGE)
            message_json_put(&sink->lines, sink->topic, batch->partition, message);
        else
            fault = put_payload(&sink->lines, message->payload);
        if (fault != NULL)
            break;
        buffer_put_u8(&sink->lines, '\n');
    }
    if (sink->lines.failed)
        return error_no_memory(err);
    enum hr_status status = line_file_append(&sink->file, buffer_bytes(&sink->lines), err);
    if (status != HR_OK || fault == NULL)
        return status;
    *outcome = (struct sink_outcome){.taken = count, .knows_culprit = true};
    return error_set(err, HR_INVALID_RECORD, "%s; `format: message` takes every message", fault);
}

static const struct settings_table jsonl_table = {
    .summary = "Appends a line for each message to a file, at least once.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows)};
static const struct settings_table stdout_table = {
    .summary = "Prints a line for each message, at least once.",
    .rows = rows,
    .row_count = 1 /* without the path */};

const struct sink_kind jsonl_sink = {
    {"jsonl", &jsonl_table, sizeof(struct jsonl_settings), jsonl_open, jsonl_close},
    .deliver = jsonl_deliver,
};

const struct sink_kind stdout_sink = {
    {"stdout", &stdout_table, sizeof(struct jsonl_settings), jsonl_open, jsonl_close},
    .deliver = jsonl_deliver,
};
