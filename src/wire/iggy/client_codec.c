#include "wire/iggy/client_codec.h"

#include "wire/iggy/extensions.h"
#include "wire/iggy/frame.h"

enum {
    CODE_OUTCOME_UNKNOWN = 57,
    CODE_NOT_ADMITTED = 58,
    RESULT_BYTES = 8,
    CONFIRMATION_BYTES = 20,
};

void iggy_ask_login(struct buffer *out, struct bytes sdk_name, struct bytes sdk_version,
                    struct bytes username, struct bytes secret)
{
    buffer_put_u32(out, IGGY_0_9);
    buffer_put_sized8(out, sdk_name);
    buffer_put_sized8(out, sdk_version);
    if (username.size > 0)
        buffer_put_sized8(out, username);
    buffer_put_sized8(out, secret);
    buffer_put_sized32(out, bytes_of_text(EXTENSIONS_CONTEXT));
}

void iggy_ask_poll(struct buffer *out, const struct iggy_poll_query *query)
{
    iggy_put_target(out, &query->target);
    buffer_put_u8(out, (uint8_t)query->from);
    buffer_put_u64(out, query->position);
    buffer_put_u32(out, query->count);
    buffer_put_u8(out, query->auto_commit);
}

void iggy_ask_send(struct buffer *out, struct reference stream, struct reference topic,
                   struct partitioning partitioning, uint32_t count)
{
    size_t begun = buffer_begin_sized32(out);
    iggy_put_reference(out, stream);
    iggy_put_reference(out, topic);
    iggy_put_partitioning(out, partitioning);
    buffer_put_u32(out, count);
    buffer_end_sized32(out, begun);
}

void iggy_ask_produce(struct buffer *out, uint64_t producer_id, uint32_t sequence,
                      uint64_t not_before_us)
{
    buffer_put_u64(out, producer_id);
    buffer_put_u32(out, sequence);
    buffer_put_u64(out, not_before_us);
}

void iggy_ask_route(struct buffer *out, struct reference stream, struct reference topic)
{
    iggy_put_reference(out, stream);
    iggy_put_reference(out, topic);
}

void iggy_ask_fetch(struct buffer *out, const struct iggy_poll_query *query, uint64_t version,
                    uint64_t wait_us)
{
    iggy_put_consumer(out, query->target.consumer);
    iggy_ask_route(out, query->target.stream, query->target.topic);
    buffer_put_u64(out, version);
    buffer_put_u64(out, wait_us);
    buffer_put_u32(out, query->count);
}

bool iggy_code_asks_to_resend(uint32_t code)
{
    return code == CODE_OUTCOME_UNKNOWN || code == CODE_NOT_ADMITTED;
}

/* Returns a reader of the first of `count` entries, and skips them all. */
static struct reader first_entry(struct reader *r, uint32_t count, size_t entry_size)
{
    reader_require(r, count <= r->left / entry_size);
    return reader_of(reader_bytes(r, count * entry_size));
}

uint32_t iggy_hear_result(struct reader *r)
{
    uint32_t count = reader_u32(r);
    if (count == 0)
        return 0;
    struct reader entry = first_entry(r, count, RESULT_BYTES);
    reader_u32(&entry); /* index */
    uint32_t code = reader_u32(&entry);
    reader_require(r, code != 0);
    return code;
}

struct iggy_welcome iggy_hear_login(struct reader *r)
{
    struct iggy_welcome welcome = {.user_id = reader_u32(r)};
    welcome.session = reader_u64(r);
    reader_require(r, welcome.session != 0);
    reader_u32(r); /* the server's protocol version */
    struct bytes release = reader_sized8(r);
    if (release.size > 0 &&
        memmem(release.data, release.size, EXTENSIONS_CONTEXT, strlen(EXTENSIONS_CONTEXT)) !=
            NULL &&
        reader_has_more(r))
        welcome.features = reader_u64(r);
    reader_rest(r);
    return welcome;
}

struct iggy_confirmation iggy_hear_send(struct reader *r)
{
    uint32_t count = reader_has_more(r) ? reader_u32(r) : 0;
    if (count == 0)
        return (struct iggy_confirmation){0};
    struct reader entry = first_entry(r, count, CONFIRMATION_BYTES);
    struct iggy_confirmation confirmation = {.present = true, .stream_id = reader_u32(&entry)};
    confirmation.topic_id = reader_u32(&entry);
    confirmation.partition = reader_u32(&entry);
    confirmation.base_offset = reader_u64(&entry);
    return confirmation;
}

uint32_t iggy_hear_partition_count(struct reader *r)
{
    reader_u32(r); /* id */
    reader_u64(r); /* time of creation */
    uint32_t count = reader_u32(r);
    reader_rest(r);
    return count;
}

struct iggy_poll_answer iggy_hear_poll(struct reader *r)
{
    struct iggy_poll_answer answer;
    answer.partition = reader_u32(r);
    answer.newest_offset = reader_u64(r);
    answer.count = reader_u32(r);
    answer.batches = reader_rest(r);
    return answer;
}
