#include "connect/delivery.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "connect/transforms.h"
#include "model/carried_record.h"

void delivery_free(struct delivery *delivery)
{
    free(delivery->polled);
    free(delivery->messages);
    buffer_free(&delivery->payloads);
}

/* Positions. */

static struct hr_consumer_ref consumer_of(const struct delivery *delivery)
{
    return (struct hr_consumer_ref){.ref = hr_by_name(delivery->consumer)};
}

static bool lane_is_of(const struct lane *lane, struct sink_position position)
{
    return lane->next.server_id == position.server_id && lane->next.identity == position.identity;
}

static enum hr_status ask_server(struct delivery *delivery, struct lane *lane,
                                 struct sink_position here, struct hr_error *err)
{
    struct connector *connector = delivery->connector;
    struct hr_topic_ref topic = topic_ref(connector->config->topic);
    /* A purge drops the offset, but one of ours may have come after it. */
    bool was_replaced = lane->next.server_id == here.server_id && !lane_is_of(lane, here);
    enum hr_status status = was_replaced
                                ? hr_offset_delete(connector->client, topic, consumer_of(delivery),
                                                   lane->partition, err)
                                : hr_offset_get(connector->client, topic, consumer_of(delivery),
                                                lane->partition, &here.offset, err);
    here.offset++;
    if (status == HR_OK && !was_replaced)
        lane->stored = here;
    return status == HR_OFFSET_NOT_FOUND ? HR_OK : status;
}

/* A restored server gives out offsets again. What has been appended at them since is later than
 * the last message that the sink has. It is final, or a retry would pass over new messages. */
static enum hr_status check_not_restored(struct connector *connector, uint32_t partition,
                                         struct sink_position stored, uint64_t end,
                                         struct hr_error *err)
{
    struct hr_poll_options options = {.struct_size = sizeof options,
                                      .partition = partition,
                                      .from = HR_FROM_TIME,
                                      .position = stored.appended_us + 1,
                                      .count = 1};
    struct hr_polled *reply = NULL;
    enum hr_status status = stored.appended_us == 0
                                ? HR_OK
                                : hr_poll(connector->client, topic_ref(connector->config->topic),
                                          &options, &reply, err);
    const struct hr_polled_message *later = reply != NULL ? hr_polled_next(reply) : NULL;
    uint64_t shared_end = later != NULL ? MIN(later->offset, end) : end;
    hr_polled_free(reply);
    if (status != HR_OK || stored.offset <= shared_end)
        return status;
    return error_set(err, HR_INVALID_ARGUMENT,
                     "the sink has come to offset %" PRIu64 " of partition %" PRIu32
                     ", whose messages from %" PRIu64
                     " on are not those that it got; was the server restored from a backup?",
                     stored.offset, partition, shared_end);
}

enum hr_status delivery_find_position(struct delivery *delivery, struct lane *lane,
                                      uint64_t server_id, const struct hr_extent *extent,
                                      struct hr_error *err)
{
    struct connector *connector = delivery->connector;
    const struct sink_kind *sink = connector->config->sink;
    struct sink_position here = {
        .server_id = server_id, .identity = extent->identity, .offset = extent->start_offset};
    enum hr_status status =
        sink->find_position != NULL
            ? sink->find_position(delivery->state, lane->partition, &lane->stored, err)
            : ask_server(delivery, lane, here, err);
    if (status != HR_OK)
        return status;
    /* What was removed since an earlier try is a gap even if no position is stored, and is one
     * once. */
    uint64_t passed = lane_is_of(lane, here) ? MIN(lane->next.offset, extent->start_offset) : 0;
    if (lane_is_of(lane, here))
        here.offset = passed;
    if (lane->stored.server_id == server_id && lane->stored.identity == extent->identity) {
        here.offset = MAX(lane->stored.offset, passed);
        here.appended_us = lane->stored.appended_us;
        if (sink->find_position != NULL)
            status = check_not_restored(connector, lane->partition, lane->stored,
                                        extent->end_offset, err);
    } else if (lane->stored.identity != 0 && !lane_is_of(lane, here)) {
        connector_log(connector, LOGGER_WARN,
                      "partition %" PRIu32
                      " has been purged or replaced, and is read from its start",
                      lane->partition);
    }
    if (status != HR_OK)
        return status;
    lane->next = here;
    lane->is_found = true;
    return HR_OK;
}

/* The sink has the messages below `offset`, and has stored that if it stores positions. */
static enum hr_status note_progress(struct delivery *delivery, struct lane *lane, uint64_t offset,
                                    struct hr_error *err)
{
    struct connector *connector = delivery->connector;
    lane->next.offset = offset;
    lane->stored = lane->next;
    if (connector->config->sink->find_position != NULL)
        return HR_OK;
    /* After a purge during the delivery, the offset would pass over new messages. */
    struct hr_topic_ref topic = topic_ref(connector->config->topic);
    const struct hr_topic_extents_info *extents = NULL;
    enum hr_status status = hr_topic_extents(connector->client, topic, &extents, err);
    if (status != HR_OK)
        return status;
    const struct hr_extent *extent =
        lane->partition < extents->partition_count ? extents->partitions[lane->partition] : NULL;
    if (extent != NULL && extent->identity == lane->next.identity)
        status = hr_offset_store(connector->client, topic, consumer_of(delivery), lane->partition,
                                 offset - 1, err);
    hr_info_free(extents);
    return status;
}

/* Delivering. */

/* Some of a reply's messages, after which the lane is at `end`. */
struct run {
    const struct sink_message *messages;
    size_t count;
    uint64_t end;
};

static enum hr_status offer(struct delivery *delivery, struct lane *lane, struct run run,
                            struct sink_outcome *outcome, struct hr_error *err)
{
    const struct sink_kind *sink = delivery->connector->config->sink;
    struct sink_batch batch = {lane->partition, run.messages, run.count, lane->stored, lane->next};
    batch.to.offset = run.end;
    if (run.count > 0)
        batch.to.appended_us = run.messages[run.count - 1].stored->append_time_us;
    *outcome = (struct sink_outcome){0};
    enum hr_status status = run.count > 0 || sink->find_position != NULL
                                ? sink->deliver(delivery->state, &batch, outcome, err)
                                : HR_OK;
    outcome->taken = status == HR_OK ? run.count : MIN(outcome->taken, run.count - (run.count > 0));
    uint64_t bytes = 0;
    for (size_t i = 0; i < outcome->taken; i++)
        bytes += run.messages[i].payload.size;
    connector_count(delivery->connector, outcome->taken, bytes);
    if (status == HR_OK) {
        lane->next.appended_us = batch.to.appended_us;
        return note_progress(delivery, lane, run.end, err);
    }
    if (outcome->taken == 0)
        return status;
    enum hr_status noted =
        note_progress(delivery, lane, run.messages[outcome->taken].stored->offset, err);
    return noted != HR_OK ? noted : status;
}

static enum hr_status move_to(struct delivery *delivery, struct lane *lane, uint64_t offset,
                              struct hr_error *err)
{
    struct sink_outcome outcome;
    return offset > lane->next.offset
               ? offer(delivery, lane, (struct run){.end = offset}, &outcome, err)
               : HR_OK;
}

/* `err` comes with the reason. */
static enum hr_status pass_over(struct delivery *delivery, struct lane *lane,
                                const struct hr_polled_message *message, struct hr_error *err)
{
    struct connector_topic topic = delivery->connector->config->topic;
    char origin[2 * 256 + 32];
    (void)snprintf(origin, sizeof origin, "%s/%s, partition %" PRIu32, topic.stream, topic.topic,
                   lane->partition);
    struct dead_letter letter = {.message = {.payload = message->payload,
                                             .payload_size = message->payload_size,
                                             .id = message->id},
                                 .more_headers = message->headers,
                                 .origin = origin,
                                 .identity = lane->next.identity,
                                 .offset = message->offset};
    enum hr_status status = dead_letter_post(delivery->connector, &letter, err);
    lane->next.appended_us = message->append_time_us;
    return status == HR_OK ? move_to(delivery, lane, message->offset + 1, err) : status;
}

/* Halves the batches that are refused, until it has the one message to blame. */
static enum hr_status deliver_all(struct delivery *delivery, struct lane *lane, struct run rest,
                                  struct hr_error *err)
{
    enum hr_status status = HR_OK;
    size_t length = rest.count;
    while (status == HR_OK && rest.count > 0) {
        if (connector_is_stopping(delivery->connector))
            return HR_CANCELLED;
        struct run run = rest;
        if (length < rest.count)
            run = (struct run){rest.messages, length, rest.messages[length].stored->offset};
        struct sink_outcome outcome;
        status = offer(delivery, lane, run, &outcome, err);
        size_t done = outcome.taken;
        if (status == HR_INVALID_RECORD && (outcome.knows_culprit || run.count - done == 1)) {
            status = pass_over(delivery, lane, run.messages[done++].stored, err);
            length = rest.count;
        } else if (status == HR_INVALID_RECORD) {
            status = HR_OK;
            length = (run.count - done) / 2;
        }
        rest.messages += done;
        rest.count -= done;
    }
    return status;
}

static struct sink_message unwrap(const struct hr_polled_message *stored)
{
    static const uint8_t nothing[1];
    struct sink_message message = {
        .stored = stored,
        .payload = {stored->payload_size > 0 ? stored->payload : nothing, stored->payload_size},
        .time_us = stored->origin_time_us != 0 ? stored->origin_time_us : stored->append_time_us};
    struct carried_record record;
    if (carried_record_read((struct bytes){stored->headers.encoded, stored->headers.size},
                            message.payload, &record)) {
        message.key = record.key;
        message.payload = record.value;
        if (record.has_time && record.time_ms >= 0)
            message.time_us = (uint64_t)record_time_us(record.time_ms);
    }
    return message;
}

/* Readies the polled messages from `first` on, up to one that cannot be transformed. */
static enum hr_status prepare(struct delivery *delivery, size_t first, size_t count,
                              size_t *out_ready, struct hr_error *err)
{
    struct transforms *transforms = delivery->connector->config->transforms;
    struct buffer *payloads = &delivery->payloads;
    enum hr_status status = HR_OK;
    size_t ready = 0;
    for (payloads->size = 0; first + ready < count; ready++) {
        struct sink_message *message = &delivery->messages[ready];
        *message = unwrap(&delivery->polled[first + ready]);
        if (transforms == NULL || message->payload.data == NULL)
            continue;
        size_t size_before = payloads->size;
        status = transforms_apply(transforms, message->payload, payloads, err);
        if (status != HR_OK)
            break;
        message->payload.size = payloads->size - size_before;
    }
    const uint8_t *at = payloads->data; /* which moves no more */
    for (size_t i = 0; transforms != NULL && !payloads->failed && i < ready; i++) {
        struct bytes *payload = &delivery->messages[i].payload;
        if (payload->data != NULL) {
            payload->data = at;
            at += payload->size;
        }
    }
    *out_ready = ready;
    return payloads->failed ? error_no_memory(err) : status;
}

static enum hr_status deliver_polled(struct delivery *delivery, struct lane *lane, size_t count,
                                     uint64_t end, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (size_t at = 0; status == HR_OK && at < count; at++) {
        struct run run = {.messages = delivery->messages, .end = end};
        struct hr_error reason;
        status = prepare(delivery, at, count, &run.count, &reason);
        if (status != HR_OK && status != HR_INVALID_RECORD)
            return error_set(err, status, "%s", reason.message);
        at += run.count;
        if (at < count)
            run.end = delivery->polled[at].offset;
        status = deliver_all(delivery, lane, run, err);
        if (status == HR_OK && at < count) {
            *err = reason;
            status = pass_over(delivery, lane, &delivery->polled[at], err);
        }
    }
    return status == HR_OK ? move_to(delivery, lane, end, err) : status;
}

enum hr_status delivery_run(struct delivery *delivery, struct lane *lane, struct hr_polled *reply,
                            uint64_t end, struct hr_error *err)
{
    size_t total = hr_polled_count(reply);
    if (!array_reserve(&delivery->polled, &delivery->polled_capacity, total,
                       sizeof *delivery->polled) ||
        !array_reserve(&delivery->messages, &delivery->message_capacity, total,
                       sizeof *delivery->messages))
        return error_no_memory(err);
    size_t count = 0;
    for (const struct hr_polled_message *message;
         (message = hr_polled_next(reply)) != NULL && message->offset < end;)
        delivery->polled[count++] = *message;
    if (count == total && count > 0) /* the reply may have had no room for more */
        end = delivery->polled[count - 1].offset + 1;

    enum hr_status status = deliver_polled(delivery, lane, count, end, err);
    return status == HR_CANCELLED && connector_is_stopping(delivery->connector) ? HR_OK : status;
}
