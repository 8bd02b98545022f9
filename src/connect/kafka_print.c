/* `headrace kafka-sync --stdout`. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "command/standard_output.h"
#include "command/stop_signal.h"
#include "connect/kafka_command.h"
#include "json/writer.h"

#define WAIT_US (100 * MILLISECOND_US)
#define FLUSH_BYTES (64 * KIB)

struct printer {
    struct hr_kafka_sync *sync;
    const struct logger *logger;
    struct buffer line, pending;
    /* The partition that the pending lines are of, and the offset of the last. */
    const struct hr_kafka_sync_partition *partition;
    uint64_t offset;
    struct hr_error failure;
    bool has_halted;
};

/* False if this or an earlier write has failed. */
static bool flush(struct printer *printer)
{
    if (printer->pending.failed || printer->line.failed)
        (void)error_no_memory(&printer->failure);
    if (printer->failure.status == HR_OK && printer->partition != NULL &&
        standard_output_write(buffer_bytes(&printer->pending), &printer->failure) == HR_OK)
        (void)hr_kafka_sync_mark(printer->sync, printer->partition->topic, printer->partition->id,
                                 printer->offset, NULL);
    printer->pending.size = 0;
    printer->partition = NULL;
    return printer->failure.status == HR_OK;
}

static bool reach(struct printer *printer, const struct hr_kafka_sync_partition *partition,
                  uint64_t offset)
{
    if ((partition != printer->partition || printer->pending.size >= FLUSH_BYTES) &&
        !flush(printer))
        return false;
    printer->partition = partition;
    printer->offset = offset;
    return true;
}

static void put_bytes(struct buffer *out, const char *key, const char *encoding_key,
                      struct bytes bytes)
{
    if (bytes.data == NULL) {
        json_put_null(out, key);
    } else if (text_is_utf8(bytes)) {
        json_put_text(out, key, bytes);
    } else {
        json_put_base64(out, key, bytes);
        json_put_string(out, encoding_key, "base64");
    }
}

static bool on_record(void *context, const struct hr_kafka_sync_partition *partition,
                      const struct hr_kafka_sync_record *record)
{
    struct printer *printer = context;
    if (!reach(printer, partition, record->offset))
        return false;
    struct buffer *out = &printer->line;
    out->size = 0;
    json_begin_object(out, NULL);
    json_put_string(out, "topic", partition->topic);
    json_put_number(out, "partition", partition->id);
    json_put_number(out, "offset", record->offset);
    if (record->time_ms >= 0)
        json_put_number(out, "time_ms", (uint64_t)record->time_ms);
    else
        json_put_null(out, "time_ms");
    put_bytes(out, "key", "key_encoding", (struct bytes){record->key, record->key_size});
    put_bytes(out, "value", "encoding", (struct bytes){record->value, record->value_size});
    json_begin_array(out, "headers");
    for (size_t i = 0; i < record->header_count; i++) {
        const struct hr_kafka_sync_header *header = &record->headers[i];
        json_begin_object(out, NULL);
        json_put_string(out, "key", header->name);
        put_bytes(out, "value", "encoding", (struct bytes){header->value, header->value_size});
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    buffer_put(&printer->pending, out->data, out->size);
    buffer_put_u8(&printer->pending, '\n');
    return true;
}

static void on_progress(void *context, const struct hr_kafka_sync_partition *partition,
                        const struct hr_kafka_sync_position *position)
{
    (void)reach(context, partition, position->offset - 1);
}

static void on_changed(void *context, const struct hr_kafka_sync_partition *added,
                       const struct hr_kafka_sync_partition *removed)
{
    (void)added, (void)removed;
    (void)flush(context);
}

static void on_recreated(void *context, const struct hr_kafka_sync_partition *partition,
                         const char *evidence)
{
    struct printer *printer = context;
    printer->has_halted = true;
    logger_error(printer->logger,
                 "%s/%" PRIu32 " was recreated or truncated, and is no longer read: %s",
                 partition->topic, partition->id, evidence);
}

static void on_log(void *context, enum hr_kafka_sync_level level, const char *line)
{
    logger_write(((struct printer *)context)->logger, kafka_logger_level(level), "%s", line);
}

static enum hr_status print_all(struct printer *printer, const struct stop_signal *stop,
                                struct hr_error *err)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && !stop->requested && !standard_output_is_unread()) {
        status = hr_kafka_sync_poll(printer->sync, WAIT_US, err);
        if (!flush(printer))
            status = error_set(err, printer->failure.status, "%s", printer->failure.message);
    }
    if (status != HR_OK && status != HR_CANCELLED)
        return status;
    if (printer->has_halted)
        return error_set(err, HR_CANCELLED,
                         "a partition was recreated, and not printed to its end");
    return HR_OK;
}

enum hr_status kafka_print(const struct kafka_settings *settings, const struct logger *logger,
                           bool only_checks, struct hr_error *err)
{
    struct stop_signal stop;
    enum hr_status status = stop_signal_open(&stop, err);
    if (status != HR_OK)
        return status;
    stop_signal_interrupt_calls(&stop);
    struct printer printer = {.logger = logger};
    struct kafka_options options;
    status = kafka_options_load(&options, settings, err);
    options.sync.context = &printer;
    options.sync.record = on_record;
    options.sync.progress = on_progress;
    options.sync.changed = on_changed;
    options.sync.recreated = on_recreated;
    options.sync.log = on_log;
    if (status == HR_OK)
        status = hr_kafka_sync_open(&options.sync, &printer.sync, err);
    kafka_options_free(&options);
    if (status == HR_OK && !only_checks)
        status = print_all(&printer, &stop, err);
    enum hr_status closed = hr_kafka_sync_close(printer.sync, status == HR_OK ? err : NULL);
    buffer_free(&printer.line);
    buffer_free(&printer.pending);
    stop_signal_close(&stop);
    return status != HR_OK ? status : closed;
}
