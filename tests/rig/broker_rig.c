#include "rig/broker_rig.h"

#include <stdlib.h>

#include "base/clock.h"
#include "broker/send.h"
#include "broker/session.h"
#include "broker/view.h"
#include "rig/check.h"
#include "rig/log_rig.h"

struct broker_rig *broker_rig_create(void)
{
    struct broker_rig *rig = calloc(1, sizeof *rig);
    assert_non_null(rig);
    rig->sim = sim_create();
    transcript_init(&rig->transcript);
    inbox_init(&rig->inbox);
    rig->config = (struct broker_config){.keyring = &rig->keyring,
                                         .resource_changes_max = 100,
                                         .activity_changes_max = 10,
                                         .disk = sim_disk(rig->sim),
                                         .logger = &rig->transcript.logger,
                                         .limits = {3600 * SECOND_US, GIB, 8 * MIB, 8, 0},
                                         .retention_interval_us = 3600 * SECOND_US,
                                         .handover_timeout_us = 3600 * SECOND_US,
                                         .session_timeout_us = 3600 * SECOND_US,
                                         .sessions_max = 100,
                                         .root_username = "root",
                                         .root_password = "secret"};
    return rig;
}

void broker_rig_free(struct broker_rig *rig)
{
    broker_rig_close(rig);
    sim_free(rig->sim);
    transcript_destroy(&rig->transcript);
    inbox_destroy(&rig->inbox);
    free(rig);
}

static void note_done(struct broker_call *call)
{
    CONTAINER_OF(call->client, struct broker_rig, client)->done = true;
}

static struct broker_call new_call(struct broker_rig *rig)
{
    rig->done = false;
    return (struct broker_call){
        .client = &rig->client, .executor = &rig->inbox.executor, .done = note_done};
}

static enum hr_status await(struct broker_rig *rig, const struct broker_call *call)
{
    inbox_run_until(&rig->inbox, &rig->done);
    inbox_drain(&rig->inbox);
    rig->err = call->err;
    return call->status;
}

/* After the first time, with a token, as a password's hash would be most of a test's time. */
static enum hr_status log_in(struct broker_rig *rig)
{
    bool has_token = rig->token.text[0] != '\0';
    struct broker_login login = {.call = new_call(rig),
                                 .username = bytes_of_text(has_token ? "" : "root"),
                                 .secret = bytes_of_text(has_token ? rig->token.text : "secret")};
    broker_login(&login);
    enum hr_status status = await(rig, &login.call);
    if (status != HR_OK || has_token)
        return status;
    struct secret_text name = secret_generate();
    struct broker_change change = {
        .call = new_call(rig), .action = ACTION_CREATE_TOKEN, .name = bytes_of_text(name.text)};
    broker_change(&change);
    status = await(rig, &change.call);
    if (status == HR_OK)
        rig->token = change.token;
    return status;
}

enum hr_status broker_rig_open(struct broker_rig *rig)
{
    enum hr_status status = broker_open(&rig->config, &rig->broker, &rig->err);
    if (status != HR_OK)
        return status;
    broker_connect(rig->broker, &rig->client, TRANSPORT_TCP, "test");
    status = log_in(rig);
    if (status == HR_OK)
        status = rig_change(rig, (struct broker_change){.action = ACTION_CREATE_STREAM,
                                                        .name = bytes_of_text("s")});
    return status == HR_STREAM_EXISTS ? HR_OK : status;
}

void broker_rig_close(struct broker_rig *rig)
{
    if (rig->broker == NULL)
        return;
    broker_disconnect(&rig->client);
    rig->closed_cleanly = broker_close(rig->broker, &rig->err) == HR_OK;
    rig->broker = NULL;
}

void broker_rig_kill(struct broker_rig *rig)
{
    sim_die_after(rig->sim, 0);
    broker_rig_close(rig);
    transcript_clear(&rig->transcript);
}

enum hr_status rig_change(struct broker_rig *rig, struct broker_change change)
{
    change.call = new_call(rig);
    broker_change(&change);
    return await(rig, &change.call);
}

struct place rig_place(const char *topic)
{
    return (struct place){.stream.name = bytes_of_text("s"), .topic.name = bytes_of_text(topic)};
}

enum hr_status rig_act(struct broker_rig *rig, enum action action, const char *topic)
{
    return rig_change(rig, (struct broker_change){.action = action, .place = rig_place(topic)});
}

enum hr_status rig_create_topic(struct broker_rig *rig, const char *topic, uint32_t partitions,
                                enum durability messages, enum durability offsets)
{
    struct topic_options options = {0};
    topic_options_set(&options, TOPIC_SEGMENT_SIZE, MIB);
    topic_options_set(&options, TOPIC_DURABILITY, messages);
    topic_options_set(&options, TOPIC_OFFSET_DURABILITY, offsets);
    struct buffer block = {0};
    topic_options_encode(&options, OPTIONS_SET, &block);
    enum hr_status status =
        rig_change(rig, (struct broker_change){.action = ACTION_CREATE_TOPIC,
                                               .place = rig_place(topic),
                                               .name = bytes_of_text(topic),
                                               .count = partitions,
                                               .options = buffer_bytes(&block)});
    buffer_free(&block);
    return status;
}

bool rig_has_topic(struct broker_rig *rig, const char *topic)
{
    struct view view;
    struct place place = rig_place(topic);
    bool found = view_open(&view, &rig->client, ACTION_READ_TOPIC, &place, &rig->err) == HR_OK;
    if (found)
        view_close(&view);
    return found;
}

/* Now and then large enough to pass the journal by, and to fill segments. */
static void payload_of(uint64_t number, struct buffer *out)
{
    rig_body(number, number % 23 == 22 ? 200000 : (uint32_t)(number * 37 % 900 + 1), out);
}

static struct broker_send new_send(struct broker_rig *rig, const char *topic, uint32_t partition)
{
    return (struct broker_send){.call = new_call(rig),
                                .place = rig_place(topic),
                                .partitioning = {.kind = PARTITIONING_ID, .id = partition}};
}

enum hr_status rig_send(struct broker_rig *rig, const char *topic, uint32_t partition,
                        uint64_t first, uint32_t count, uint64_t *base_offset)
{
    struct buffer batch = {0};
    struct buffer payload = {0};
    struct iggy_digest digest = {0};
    buffer_put_zeros(&batch, IGGY_BATCH_HEADER_BYTES);
    for (uint32_t i = 0; i < count; i++) {
        payload_of(first + i, &payload);
        struct iggy_message message = {
            .id.low = first + i, .offset_delta = i, .payload = buffer_bytes(&payload)};
        iggy_digest_add(&digest, iggy_message_put(&batch, &message));
    }
    struct iggy_batch_header header = {.size = batch.size, .count = count};
    header.checksum = iggy_digest_checksum(&digest, &header);
    iggy_batch_header_encode(&header, batch.data);

    struct broker_send send = new_send(rig, topic, partition);
    send.batch = buffer_bytes(&batch);
    broker_send(&send);
    enum hr_status status = await(rig, &send.call);
    if (base_offset != NULL)
        *base_offset = send.base_offset;
    buffer_free(&digest.input);
    buffer_free(&payload);
    buffer_free(&batch);
    return status;
}

enum hr_status rig_flush(struct broker_rig *rig, const char *topic, uint32_t partition)
{
    struct broker_send send = new_send(rig, topic, partition);
    broker_flush(&send);
    return await(rig, &send.call);
}

/* Writes each message's offset and number, and whether it is intact. */
static enum hr_status encode(struct broker_poll *poll, struct cursor *cursor,
                             struct portion *portion)
{
    struct bytes body = {0};
    enum hr_status status = cursor_read(cursor, 0, cursor->batch.body_size, &body, &poll->call.err);
    struct reader frames = reader_of(body);
    struct buffer expected = {0};
    for (struct iggy_message message; iggy_message_next(&frames, &message);) {
        uint64_t offset = cursor->batch.base_offset + message.offset_delta;
        if (offset < portion->from_offset || portion->count == portion->count_max)
            continue;
        payload_of(message.id.low, &expected);
        buffer_put_u64(&poll->out->bytes, offset);
        buffer_put_u64(&poll->out->bytes, message.id.low);
        buffer_put_u8(&poll->out->bytes, bytes_equal(message.payload, buffer_bytes(&expected)));
        portion->count++;
        portion->next_offset = offset + 1;
    }
    buffer_free(&expected);
    return status;
}

static struct seat seat_of(const char *topic, uint32_t partition, uint32_t consumer)
{
    return (struct seat){.place = rig_place(topic),
                         .consumer = {CONSUMER_SINGLE, {.id = consumer}},
                         .has_partition = true,
                         .partition = partition};
}

enum hr_status rig_poll(struct broker_rig *rig, const char *topic, uint32_t partition,
                        enum poll_from from, bool auto_commit, struct rig_messages *out)
{
    struct output output = {0};
    struct broker_poll poll = {.call = new_call(rig),
                               .seat = seat_of(topic, partition, 1),
                               .from = from,
                               .count_max = ARRAY_LENGTH(out->numbers),
                               .auto_commit = auto_commit,
                               .encode = encode,
                               .out = &output,
                               .bytes_max = SIZE_MAX};
    broker_poll(&poll);
    enum hr_status status = await(rig, &poll.call);
    out->count = status == HR_OK ? poll.count : 0;
    out->first_offset = poll.end_offset;
    struct reader r = reader_of(buffer_bytes(&output.bytes));
    for (uint32_t i = 0; i < out->count; i++) {
        uint64_t offset = reader_u64(&r);
        if (i == 0)
            out->first_offset = offset;
        assert_int_equal(offset, out->first_offset + i);
        out->numbers[i] = reader_u64(&r);
        assert_true(reader_flag(&r));
    }
    output_free(&output);
    return status;
}

enum hr_status rig_commit(struct broker_rig *rig, const char *topic, uint32_t partition,
                          uint32_t consumer, struct stored_offset value)
{
    struct broker_commit commit = {
        .call = new_call(rig), .seat = seat_of(topic, partition, consumer), .value = value};
    broker_commit(&commit);
    return await(rig, &commit.call);
}

struct stored_offset rig_offset(struct broker_rig *rig, const char *topic, uint32_t partition,
                                uint32_t consumer)
{
    struct hr_error err;
    struct seat seat = seat_of(topic, partition, consumer);
    struct offset_reading reading = {0};
    assert_ok(broker_get_offset(&rig->client, &seat, &reading, &err));
    return reading.stored;
}

enum hr_status rig_barrier(struct broker_rig *rig, struct broker_barrier *request)
{
    request->call = new_call(rig);
    request->group = bytes_of_text("g");
    broker_barrier(request);
    return await(rig, &request->call);
}
