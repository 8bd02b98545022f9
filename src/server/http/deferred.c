/* Iggy 0.10's poll, which waits until a partition has enough messages. */
#include "base/clock.h"
#include "server/http/poll.h"
#include "server/http/routes.h"
#include "server/iggy_terms.h"

#define DEFAULT_WAIT_US SECOND_US
#define DEFAULT_TIMEOUT_US (11 * SECOND_US)
enum { DEFAULT_BYTES_MAX = MIB };

static struct http_request *request_of(struct broker_fetch *fetch)
{
    return http_request_of(&fetch->poll.call);
}

/* `max_bytes` means what it does over TCP, so the JSON has only the bound of every poll. */
static enum hr_status encode(struct broker_poll *poll, struct cursor *cursor,
                             struct portion *portion)
{
    struct http_deferred *deferred = &http_request_of(&poll->call)->deferred;
    if (poll->count == 0)
        deferred->frame_bytes_left = deferred->gather.bytes_max;
    portion->bytes_max =
        HTTP_POLL_REPLY_BYTES_MAX - MIN(poll->out->bytes.size, HTTP_POLL_REPLY_BYTES_MAX);
    return http_encode_messages(poll, cursor, portion, &deferred->frame_bytes_left);
}

static void run(struct http_request *request)
{
    struct broker_gather *gather = &request->deferred.gather;
    if (request->is_abandoned) /* it must not commit what nobody will read */
        gather->count_max = 0;
    gather->fetch.may_wait = http_may_wait(request);
    broker_gather(gather);
}

static void on_asleep(struct broker_fetch *fetch)
{
    struct http_request *request = request_of(fetch);
    request->begun_us = METER_WAITED;
    output_free(&request->deferred.target.out);
    if (!http_may_wait(request))
        broker_wake_fetch(fetch);
    http_poll_end_turn(request->front);
}

static void on_woken(struct broker_fetch *fetch)
{
    http_poll_queue(request_of(fetch), run);
}

static void wake(struct http_request *request)
{
    broker_wake_fetch(&request->deferred.gather.fetch);
}

static void after_gather(struct broker_call *call)
{
    struct http_request *request = http_request_of(call);
    struct http_front *front = request->front;
    struct gather_target *target = &request->deferred.target;
    struct buffer *out = &request->reply.bytes;
    enum hr_status status = call->status != HR_OK ? call->status : target->status;
    if (status == HR_OK && target->is_barred)
        status = error_set(&call->err, HR_TOO_LARGE, "the next message is larger than max_bytes");
    http_begin_polled(out);
    buffer_put(out, target->out.bytes.data, target->out.bytes.size);
    http_end_polled(out, request->deferred.entry.partition, target->end_offset, target->count,
                    target->context);
    output_free(&target->out);
    http_answer(request, status);
    http_poll_end_turn(front);
}

static enum hr_status refuse(struct http_request *request, const char *field, const char *rule)
{
    request->field = field;
    return error_set(&request->call.err, HR_MALFORMED, "%s must be %s", field, rule);
}

static enum hr_status read_limits(struct http_request *request, uint64_t wait_us)
{
    struct broker_gather *gather = &request->deferred.gather;
    uint64_t timeout_us =
        json_get_number_or(request->query, "request_timeout_us", DEFAULT_TIMEOUT_US);
    size_t bytes_max = json_get_number_or(request->query, "max_bytes", DEFAULT_BYTES_MAX);
    gather->count_max = gather->fetch.poll.count_max;
    gather->count_min = (uint32_t)json_get_number_or(request->query, "min_count", 1);
    if (gather->count_min < 1 || gather->count_min > gather->count_max)
        return refuse(request, "min_count", "at least 1, and at most count");
    if (bytes_max < DEFERRED_BYTES_MIN)
        return refuse(request, "max_bytes", "at least 344");
    if (!deferred_timers_are_valid(wait_us, timeout_us, wait_us > 0))
        return refuse(
            request, "wait_us",
            "at most 600 s, and end 1 s before request_timeout_us, which is at most 630 s");
    gather->bytes_max = MIN(bytes_max - POLL_PREFIX_BYTES_MAX, HTTP_POLL_REPLY_BYTES_MAX);
    return HR_OK;
}

void http_deferred_poll(struct http_request *request)
{
    struct http_deferred *deferred = &request->deferred;
    struct broker_gather *gather = &deferred->gather;
    struct broker_poll *poll = &gather->fetch.poll;
    if (!http_read_poll(request, poll))
        return;
    uint64_t wait_us = json_get_number_or(request->query, "wait_us", DEFAULT_WAIT_US);
    enum hr_status status = read_limits(request, wait_us);
    if (status != HR_OK) {
        http_answer(request, status);
        return;
    }
    /* Only the previews commit with a GET. They drop a reply far over the limit, and would lose
     * what it had committed. */
    gather->keeps_to_limit = poll->auto_commit && strcmp(request->route->method, "GET") == 0;
    deferred->entry.partition = poll->seat.partition;
    deferred->target = (struct gather_target){.from = poll->from,
                                              .value = poll->value,
                                              .fence = poll->seat.fence,
                                              .bytes_max = gather->bytes_max};
    gather->targets = &deferred->target;
    gather->fetch.entries = &deferred->entry;
    gather->fetch.entry_count = 1;
    gather->fetch.asleep = on_asleep;
    gather->fetch.woken = on_woken;
    poll->encode = encode;
    poll->call.done = after_gather;
    if (http_wait_begin_for(request, wait_us, wake))
        http_poll_queue(request, run);
}
