/* Single polls. */
#include <stdlib.h>

#include "client/arguments.h"
#include "client/errors.h"
#include "client/polled.h"
#include "client/session.h"

enum { DEFAULT_COUNT = 1000 };

struct poll {
    struct request request;
    struct hr_poll_options options;
    struct hr_polled *polled;
    hr_poll_callback *callback;
    void *context;
};

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    struct poll *poll = CONTAINER_OF(request, struct poll, request);
    const struct hr_poll_options *options = &poll->options;
    enum hr_status status =
        polled_decode(body, frame, options->count, !options->skip_checksums, &poll->polled, err);
    const struct hr_polled *polled = poll->polled;
    if (polled == NULL)
        return status;
    if (polled->answer.count > 0 && options->from == HR_FROM_OFFSET)
        reader_require(body, polled->first_offset >= options->position);
    if (options->any_partition || polled->answer.partition == options->partition)
        return status;
    reader_require(body, polled->answer.partition == IGGY_PARTITION_NOT_OWNED);
    return error_set_with_code(err, HR_PARTITION_NOT_OWNED,
                               "this client does not own the partition in the group");
}

static void finish(struct request *request, const struct hr_error *error)
{
    struct poll *poll = CONTAINER_OF(request, struct poll, request);
    poll->callback(poll->context, error == NULL ? poll->polled : NULL, error);
    if (error != NULL)
        hr_polled_free(poll->polled);
    free(poll);
}

static const struct request_kind poll_kind = {.action = "poll",
                                              .operation = IGGY_OP_READ,
                                              .code = IGGY_POLL,
                                              .decode = decode,
                                              .finish = finish};

static enum hr_status build(struct poll *poll, struct hr_topic_ref topic,
                            const struct hr_poll_options *options, struct hr_error *err)
{
    static const enum poll_from froms[] = {[HR_FROM_OFFSET] = POLL_FROM_OFFSET,
                                           [HR_FROM_TIME] = POLL_FROM_TIME,
                                           [HR_FROM_FIRST] = POLL_FROM_FIRST,
                                           [HR_FROM_LAST] = POLL_FROM_LAST,
                                           [HR_FROM_NEXT] = POLL_FROM_NEXT};
    struct hr_poll_options *chosen = &poll->options;
    struct iggy_poll_query query = {.target.consumer.kind = CONSUMER_SINGLE,
                                    .from = POLL_FROM_OFFSET};
    enum hr_status status = argument_read_struct(chosen, sizeof *chosen, options, err);
    if (status == HR_OK)
        status = argument_read_topic(topic, &query.target.stream, &query.target.topic, err);
    if (status == HR_OK && chosen->consumer != NULL)
        status = argument_read_consumer(*chosen->consumer, &query.target.consumer, err);
    if (status != HR_OK)
        return status;
    if ((size_t)chosen->from >= ARRAY_LENGTH(froms))
        return error_set(err, HR_INVALID_ARGUMENT, "a poll cannot begin at this `from`");
    if (chosen->count == 0)
        chosen->count = DEFAULT_COUNT;
    query.target.has_partition = !chosen->any_partition;
    query.target.partition = chosen->partition;
    query.from = froms[chosen->from];
    query.position = chosen->position;
    query.count = chosen->count;
    query.auto_commit = chosen->auto_commit;

    request_init(&poll->request, &poll_kind);
    poll->request.may_repeat = !chosen->auto_commit; /* or the lost reply would go unnoticed */
    iggy_ask_poll(&poll->request.head, &query);
    return HR_OK;
}

enum hr_status hr_poll(struct hr_client *client, struct hr_topic_ref topic,
                       const struct hr_poll_options *options, struct hr_polled **out,
                       struct hr_error *err)
{
    if (client == NULL || out == NULL)
        return error_null_argument(err);
    struct poll poll = {0};
    enum hr_status status = build(&poll, topic, options, err);
    if (status == HR_OK)
        status = session_call(client->session, &poll.request, err);
    if (status == HR_OK)
        *out = poll.polled;
    else
        hr_polled_free(poll.polled);
    return status;
}

enum hr_status hr_poll_async(struct hr_client *client, struct hr_topic_ref topic,
                             const struct hr_poll_options *options, hr_poll_callback *callback,
                             void *context, struct hr_error *err)
{
    if (client == NULL || callback == NULL)
        return error_null_argument(err);
    struct poll *poll = malloc(sizeof *poll);
    if (poll == NULL)
        return error_no_memory(err);
    *poll = (struct poll){.callback = callback, .context = context};
    enum hr_status status = build(poll, topic, options, err);
    if (status == HR_OK)
        status = session_start(client->session, &poll->request, err);
    if (status != HR_OK)
        free(poll);
    return status;
}
