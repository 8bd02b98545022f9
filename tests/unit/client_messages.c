/* Batches, sends and polls. */
#include <semaphore.h>
#include <stdlib.h>

#include "client_mock.h"
#include "model/iggy_batch.h"

#define TOPIC hr_topic_by_name("s", "t")

/* What a callback was given. */
struct outcome {
    sem_t done;
    enum hr_status status;
    struct hr_receipt receipt;
    struct hr_polled *polled;
};

static struct outcome *prepare(struct outcome *outcome)
{
    *outcome = (struct outcome){0};
    sem_init(&outcome->done, 0, 0);
    return outcome;
}

static enum hr_status await(struct outcome *outcome)
{
    sem_wait(&outcome->done);
    return outcome->status;
}

static void on_sent(void *context, const struct hr_receipt *receipt, const struct hr_error *error)
{
    struct outcome *outcome = context;
    if (error != NULL)
        outcome->status = error->status;
    else
        outcome->receipt = *receipt;
    sem_post(&outcome->done);
}

static void on_polled(void *context, struct hr_polled *polled, const struct hr_error *error)
{
    struct outcome *outcome = context;
    outcome->status = error != NULL ? error->status : HR_OK;
    outcome->polled = polled;
    sem_post(&outcome->done);
}

/* Each payload is filled with its index. */
static struct hr_batch *new_batch(int count, size_t payload_size)
{
    struct hr_error err;
    struct hr_batch *batch = NULL;
    assert_ok(hr_batch_create(&batch, &err));
    uint8_t *payload = test_malloc(payload_size);
    for (int i = 0; i < count; i++) {
        memset(payload, i, payload_size);
        struct hr_message message = {.struct_size = sizeof message,
                                     .payload = payload,
                                     .payload_size = payload_size,
                                     .id = {0}};
        assert_ok(hr_batch_add(batch, &message, &err));
    }
    test_free(payload);
    return batch;
}

static void confirm(struct mock *mock, uint32_t partition, uint64_t offset)
{
    uint8_t body[24] = {1};
    store_u32(body + 12, partition);
    store_u64(body + 16, offset);
    mock_reply(mock, 0, (struct bytes){body, sizeof body});
}

/* Returns the low half of the last message's id. */
static uint64_t hear_batch(struct mock *mock, struct bytes metadata, uint32_t count, size_t size)
{
    mock_hear(mock, IGGY_OP_SEND);
    struct reader r = reader_of(buffer_bytes(&mock->body));
    assert_true(bytes_equal(reader_sized32(&r), metadata));
    struct iggy_batch_header header;
    struct reader frames = reader_of(iggy_batch_read(&r, &header));
    assert_true(reader_finish(&r));
    assert_int_equal(header.count, count);

    struct iggy_digest digest = {0};
    struct iggy_message message = {0};
    uint64_t last_id = 0;
    for (uint32_t i = 0; i < count; i++, last_id = message.id.low) {
        assert_true(iggy_message_next(&frames, &message));
        assert_int_equal(message.checksum, iggy_message_checksum(message.frame));
        assert_int_equal(message.offset_delta, i);
        assert_int_not_equal(message.id.low, last_id);
        assert_int_equal(message.payload.size, size);
        assert_int_equal(message.payload.data[size - 1], i);
        iggy_digest_add(&digest, message.checksum);
    }
    assert_true(reader_finish(&frames));
    assert_int_equal(header.checksum, iggy_digest_checksum(&digest, &header));
    buffer_free(&digest.input);
    return last_id;
}

static enum hr_status call_send(struct mock *mock)
{
    struct hr_batch *batch = NULL;
    struct hr_message message = {
        .struct_size = sizeof message, .payload = "", .payload_size = 1, .id = {0}};
    struct hr_send_options options = {sizeof options, HR_PARTITIONING_BY_KEY, 0, "k", 1};
    struct hr_receipt receipt = {0};
    enum hr_status status = hr_batch_create(&batch, &mock->err);
    /* The second round must not reuse the first one's checksum. */
    for (int round = 0; round < 2 && status == HR_OK; round++) {
        hr_batch_clear(batch, NULL);
        hr_batch_add(batch, &message, NULL);
        status = hr_send(mock->client, TOPIC, &options, batch, &receipt, &mock->err);
    }
    hr_batch_free(batch);
    return receipt.is_known && receipt.partition == 3 && receipt.first_offset == 41 ? status
                                                                                    : HR_IO;
}

static void a_send_waits_for_its_receipt(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    mock_begin(mock, call_send);
    for (uint64_t offset = 40; offset < 42; offset++) {
        hear_batch(mock, LITERAL("\2\1s\2\1t\3\1k\1\0\0\0"), 1, 1);
        confirm(mock, 3, offset);
    }
    mock_expect(mock, HR_OK);
}

static void sends_are_pipelined_bounded_and_matched_by_number(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock->options.max_in_flight = 3;
    mock_connect(mock);
    struct hr_batch *batch = new_batch(100, 10000);
    struct outcome sends[3];
    for (int i = 0; i < 3; i++)
        assert_ok(
            hr_send_async(mock->client, TOPIC, NULL, batch, on_sent, prepare(&sends[i]), &err));
    assert_status(hr_send_async(mock->client, TOPIC, NULL, batch, on_sent, NULL, &err),
                  HR_WOULD_BLOCK);
    assert_status(hr_batch_clear(batch, &err), HR_IN_USE);
    hr_batch_free(batch);

    for (int i = 0; i < 3; i++)
        hear_batch(mock, LITERAL("\2\1s\2\1t\1\0\144\0\0\0"), 100, 10000);
    confirm(mock, 0, 200);
    mock->request.number = 1;
    mock_reply(mock, 0, LITERAL("")); /* as Iggy acknowledges a duplicate */
    mock->request.number = 2;
    mock_reply(mock, 41, LITERAL(""));
    assert_int_equal(await(&sends[0]), HR_OK);
    assert_false(sends[0].receipt.is_known);
    assert_int_equal(await(&sends[1]), HR_DENIED);
    assert_int_equal(await(&sends[2]), HR_OK);
    assert_int_equal(sends[2].receipt.first_offset, 200);
}

static void a_refused_batch_is_sent_again_with_the_same_ids(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock_connect(mock);
    struct hr_batch *batch = new_batch(1, 1);
    uint64_t ids[2];
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++) {
        struct outcome send;
        assert_ok(hr_send_async(mock->client, TOPIC, NULL, batch, on_sent, prepare(&send), &err));
        ids[i] = hear_batch(mock, LITERAL("\2\1s\2\1t\1\0\1\0\0\0"), 1, 1);
        mock_reply(mock, 20, LITERAL("")); /* a missing stream, topic or partition */
        assert_int_equal(await(&send), HR_NOT_FOUND);
    }
    assert_int_equal(ids[0], ids[1]);
    hr_batch_free(batch);
}

static void an_answer_to_a_batch_still_being_sent_is_a_lie(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock_connect(mock);
    setsockopt(mock->socket, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int));
    struct hr_batch *batch = new_batch(1, 40 * MIB);
    struct outcome send;
    assert_ok(hr_send_async(mock->client, TOPIC, NULL, batch, on_sent, prepare(&send), &err));
    mock_hear_header(mock, IGGY_OP_SEND);
    confirm(mock, 0, 0);
    assert_int_equal(await(&send), HR_MALFORMED);
    assert_ok(hr_batch_clear(batch, &err));
    hr_batch_free(batch);
}

static void a_batch_refuses_what_cannot_be_sent(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock_connect(mock);
    struct hr_batch *batch = new_batch(0, 1);
    assert_status(hr_send(mock->client, TOPIC, NULL, batch, NULL, &err), HR_INVALID_MESSAGE_COUNT);
    void *zeros = calloc(1, 40 * MIB);
    struct hr_message message = {
        .struct_size = sizeof message, .payload = zeros, .payload_size = 40 * MIB, .id = {0}};
    assert_ok(hr_batch_add(batch, &message, &err));
    assert_status(hr_batch_add(batch, &message, &err), HR_TOO_LARGE);
    message.payload_size = SIZE_MAX;
    assert_status(hr_batch_add(batch, &message, &err), HR_PAYLOAD_TOO_LARGE);
    assert_int_equal(hr_batch_count(batch), 1);
    struct hr_send_options options = {.struct_size = sizeof options, .partition = 2};
    assert_status(hr_send(mock->client, TOPIC, &options, batch, NULL, &err), HR_INVALID_ARGUMENT);
    hr_batch_free(batch);
    free(zeros);
}

struct persistent {
    struct hr_client *client;
    enum hr_status failed, pinged, closed, restarted;
};

static void poll_again(void *context, struct hr_polled *polled, const struct hr_error *error)
{
    struct persistent *p = context;
    hr_polled_free(polled);
    p->failed = error->status;
    p->pinged = hr_ping(p->client, NULL);
    p->closed = hr_client_close(p->client);
    p->restarted = hr_poll_async(p->client, TOPIC, NULL, poll_again, p, NULL);
}

static void closing_ends_callbacks_that_would_wait_or_go_on(void **state)
{
    struct mock *mock = *state;
    struct hr_error err;
    mock_connect(mock);
    struct persistent p = {.client = mock->client};
    assert_ok(hr_poll_async(mock->client, TOPIC, NULL, poll_again, &p, &err));
    mock_reset(mock);
    assert_int_equal(p.failed, HR_DISCONNECTED);
    assert_int_equal(p.pinged, HR_WOULD_BLOCK);
    assert_int_equal(p.closed, HR_WOULD_BLOCK);
    assert_int_equal(p.restarted, HR_DISCONNECTED);
}

/* Each message's payload is its offset, as one byte. */
static void put_batch(struct buffer *reply, uint64_t base_offset, uint32_t first, uint32_t count)
{
    size_t at = reply->size;
    struct iggy_digest digest = {0};
    buffer_put_zeros(reply, IGGY_BATCH_HEADER_BYTES);
    for (uint32_t delta = first; delta < first + count; delta++) {
        struct iggy_message message = {.id = {delta, 8},
                                       .offset_delta = delta,
                                       .time_delta_us = delta,
                                       .payload = {&(uint8_t){(uint8_t)(base_offset + delta)}, 1}};
        iggy_digest_add(&digest, iggy_message_put(reply, &message));
    }
    struct iggy_batch_header header = {2, base_offset, 5000, 4000, reply->size - at, 0, count};
    header.checksum = iggy_digest_checksum(&digest, &header);
    iggy_batch_header_encode(&header, reply->data + at);
    buffer_free(&digest.input);
}

/* Offsets 11, 12 and 20 of partition 2: the end of a batch, an empty one, and one after a gap. */
static struct buffer new_poll_reply(void)
{
    struct buffer reply = {0};
    buffer_put_u32(&reply, 2);
    buffer_put_u64(&reply, 99);
    buffer_put_u32(&reply, 3);
    put_batch(&reply, 10, 1, 2);
    put_batch(&reply, 13, 0, 0);
    put_batch(&reply, 20, 0, 1);
    return reply;
}

static struct outcome poll_with(struct mock *mock, struct hr_poll_options options,
                                struct bytes reply)
{
    struct hr_error err;
    struct outcome outcome;
    options.struct_size = sizeof options;
    options.partition = 2;
    assert_ok(hr_poll_async(mock->client, TOPIC, &options, on_polled, prepare(&outcome), &err));
    mock_hear(mock, IGGY_OP_READ);
    mock_reply(mock, 0, reply);
    await(&outcome);
    return outcome;
}

static void polled_messages_are_views_that_outlive_the_client(void **state)
{
    struct mock *mock = *state;
    mock_connect(mock);
    struct buffer reply = new_poll_reply();
    struct hr_polled *polled =
        poll_with(mock, (struct hr_poll_options){.position = 11, .count = 5}, buffer_bytes(&reply))
            .polled;
    struct bytes asked = LITERAL("\1\1\4\0\0\0\0\2\1s\2\1t\1\2\0\0\0\1\13\0\0\0\0\0\0\0\5\0\0\0\0");
    assert_true(bytes_equal(buffer_bytes(&mock->body), asked));
    assert_int_equal(mock->request.code, IGGY_POLL);
    mock_reset(mock);

    assert_non_null(polled);
    assert_int_equal(hr_polled_count(polled), 3);
    assert_int_equal(hr_polled_partition(polled), 2);
    assert_int_equal(hr_polled_newest_offset(polled), 99);
    static const uint8_t offsets[] = {11, 12, 20};
    struct hr_polled_message kept[ARRAY_LENGTH(offsets)];
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        const struct hr_polled_message *message = hr_polled_next(polled);
        assert_non_null(message);
        kept[i] = *message;
    }
    assert_null(hr_polled_next(polled));
    assert_null(hr_polled_next(polled));
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        assert_int_equal(kept[i].offset, offsets[i]);
        assert_int_equal(kept[i].payload_size, 1);
        assert_memory_equal(kept[i].payload, &offsets[i], 1);
        assert_int_equal(kept[i].id.high, 8);
        assert_int_equal(kept[i].append_time_us, 5000);
        assert_int_equal(kept[i].origin_time_us, 4000 + offsets[i] % 10);
    }
    hr_polled_free(polled);
    buffer_free(&reply);
}

static enum hr_status call_poll(struct mock *mock)
{
    struct hr_poll_options options = {.struct_size = sizeof options, .partition = 2};
    struct hr_polled *polled = NULL;
    enum hr_status status = hr_poll(mock->client, TOPIC, &options, &polled, &mock->err);
    hr_polled_free(polled);
    return status;
}

/* Only the newest offset is covered by no checksum or other field. */
static void any_changed_or_missing_byte_fails_a_poll(void **state)
{
    struct mock *mock = *state;
    struct buffer reply = new_poll_reply();
    for (size_t i = 0; i < 2 * reply.size; i++) {
        size_t at = i / 2;
        bool cut = i % 2 == 0;
        if (mock->client == NULL)
            mock_connect(mock);
        reply.data[at] ^= 0x81;
        mock_begin(mock, call_poll);
        mock_hear(mock, IGGY_OP_READ);
        mock_reply(mock, 0, (struct bytes){reply.data, cut ? at : reply.size});
        pthread_join(mock->thread, NULL);
        reply.data[at] ^= 0x81;
        assert_int_equal(mock->status == HR_OK, !cut && at >= 4 && at < 12);
        if (mock->status == HR_MALFORMED)
            mock_reset(mock);
    }
    buffer_free(&reply);
}

static void a_poll_must_get_what_it_asked_for(void **state)
{
    struct mock *mock = *state;
    struct buffer reply = new_poll_reply();
    static const struct hr_poll_options asks[] = {{.position = 12}, {.count = 2}};
    for (size_t i = 0; i < ARRAY_LENGTH(asks); i++) {
        mock_connect(mock);
        assert_int_equal(poll_with(mock, asks[i], buffer_bytes(&reply)).status, HR_MALFORMED);
        mock_reset(mock);
    }

    mock_connect(mock);
    reply.data[reply.size - 1]++;
    struct hr_poll_options options = {0};
    assert_int_equal(poll_with(mock, options, buffer_bytes(&reply)).status,
                     HR_BAD_MESSAGE_CHECKSUM);
    options.skip_checksums = true;
    struct outcome unchecked = poll_with(mock, options, buffer_bytes(&reply));
    assert_int_equal(unchecked.status, HR_OK);
    hr_polled_free(unchecked.polled);
    buffer_free(&reply);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOCK_TEST(a_send_waits_for_its_receipt),
        MOCK_TEST(sends_are_pipelined_bounded_and_matched_by_number),
        MOCK_TEST(a_refused_batch_is_sent_again_with_the_same_ids),
        MOCK_TEST(an_answer_to_a_batch_still_being_sent_is_a_lie),
        MOCK_TEST(a_batch_refuses_what_cannot_be_sent),
        MOCK_TEST(closing_ends_callbacks_that_would_wait_or_go_on),
        MOCK_TEST(polled_messages_are_views_that_outlive_the_client),
        MOCK_TEST(any_changed_or_missing_byte_fails_a_poll),
        MOCK_TEST(a_poll_must_get_what_it_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
