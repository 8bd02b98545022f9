/* The consumer's life, and handing out its messages. */
#include <headrace/admin.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/consumer/internal.h"

static enum hr_status complete(struct hr_consumer_options *options, struct hr_error *err)
{
    if ((unsigned)options->from > HR_FROM_END || (unsigned)options->commit > HR_COMMIT_MANUAL)
        return error_set(err, HR_INVALID_ARGUMENT, "from or commit is not a value of its enum");
    if (options->partition != 0 && !options->one_partition)
        return error_set(err, HR_INVALID_ARGUMENT, "partition needs one_partition");
    if (options->one_partition && options->consumer != NULL && options->consumer->is_group)
        return error_set(err, HR_INVALID_ARGUMENT, "a group chooses its members' partitions");
    if (options->position != 0 && options->from != HR_FROM_OFFSET && options->from != HR_FROM_TIME)
        return error_set(err, HR_INVALID_ARGUMENT, "position needs HR_FROM_OFFSET or HR_FROM_TIME");
    if (options->from_cut != NULL && (options->from != HR_FROM_OFFSET || options->position != 0))
        return error_set(err, HR_INVALID_ARGUMENT, "from_cut takes the place of from and position");
    if (options->until_cut != NULL && options->stop_at_end)
        return error_set(err, HR_INVALID_ARGUMENT, "until_cut takes the place of stop_at_end");
    options->ignore_stored &= options->from != HR_FROM_NEXT;
    options->batch_length = argument_or(options->batch_length, 1000);
    options->poll_interval_us = argument_or(options->poll_interval_us, 50 * MILLISECOND_US);
    options->retry_interval_us = MAX(argument_or(options->retry_interval_us, SECOND_US), 1);
    options->commit_interval_us = argument_or(options->commit_interval_us, SECOND_US);
    if (options->batch_length == 0 || options->batch_length > UINT32_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "batch_length must be from 1 to 4294967295");
    return HR_OK;
}

static struct hr_ref keep_name(struct reference *reference, char storage[NAME_BYTES_MAX + 1])
{
    if (!reference_is_name(*reference))
        return hr_by_id(reference->id);
    reference->name.data = memcpy(storage, reference->name.data, reference->name.size);
    return hr_by_name(storage);
}

static enum hr_status read_arguments(struct hr_consumer *consumer, struct hr_topic_ref topic,
                                     const struct hr_consumer_options *given, struct hr_error *err)
{
    struct hr_consumer_options *options = &consumer->options;
    struct iggy_target *target = &consumer->target;
    *target = (struct iggy_target){.consumer.kind = CONSUMER_SINGLE, .has_partition = true};
    enum hr_status status = argument_read_struct(options, sizeof *options, given, err);
    if (status == HR_OK)
        status = complete(options, err);
    if (status == HR_OK)
        status = argument_read_topic(topic, &target->stream, &target->topic, err);
    if (status == HR_OK && options->consumer != NULL)
        status = argument_read_consumer(*options->consumer, &target->consumer, err);
    if (status != HR_OK)
        return status;
    consumer->has_offsets = options->consumer != NULL;
    consumer->is_in_group = target->consumer.kind == CONSUMER_GROUP;
    options->consumer = NULL;
    consumer->topic_ref.stream = keep_name(&target->stream, consumer->names[0]);
    consumer->topic_ref.topic = keep_name(&target->topic, consumer->names[1]);
    consumer->own_ref = keep_name(&target->consumer.reference, consumer->names[2]);
    return HR_OK;
}

static void on_timer(void *context)
{
    struct hr_consumer *consumer = context;
    pthread_mutex_lock(&consumer->lock);
    consumer_advance(consumer);
}

static void start(void *context)
{
    struct hr_consumer *consumer = context;
    struct loop *loop = runtime_loop(session_runtime(consumer->client.session));
    pthread_mutex_lock(&consumer->lock);
    if (timer_open(loop, on_timer, consumer, &consumer->timer, &consumer->error) != HR_OK)
        consumer->is_closing = true;
    consumer_advance(consumer);
}

enum hr_status hr_consumer_create(struct hr_client *client, struct hr_topic_ref topic,
                                  const struct hr_consumer_options *options,
                                  struct hr_consumer **out, struct hr_error *err)
{
    if (client == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_runtime *runtime = session_runtime(client->session);
    struct hr_consumer *consumer = calloc(1, sizeof *consumer);
    enum hr_status status =
        consumer != NULL ? runtime_check_may_wait(runtime, err) : error_no_memory(err);
    if (status == HR_OK)
        status = read_arguments(consumer, topic, options, err);
    if (status == HR_OK)
        status = consumer_locate_ends(consumer, client, err);
    if (status != HR_OK) {
        hr_info_free(consumer != NULL ? consumer->from_cut : NULL);
        free(consumer);
        return status;
    }
    consumer->client = *client;
    session_retain(client->session);
    pthread_mutex_init(&consumer->lock, NULL);
    pthread_cond_init(&consumer->changed, NULL);
    list_init(&consumer->assigned);
    list_init(&consumer->errands);
    consumer->initial_count = UINT32_MAX;
    consumer->commit_us = UINT64_MAX;
    consumer->must_join = consumer->is_in_group && !consumer->options.no_join;
    consumer->must_sync = consumer->is_wanted = true;
    runtime_run(runtime, start, consumer);

    pthread_mutex_lock(&consumer->lock);
    while (!consumer_has_news(consumer))
        pthread_cond_wait(&consumer->changed, &consumer->lock);
    status = consumer->is_started ? HR_OK : consumer->error.status;
    if (status != HR_OK && err != NULL)
        *err = consumer->error;
    pthread_mutex_unlock(&consumer->lock);
    if (status == HR_OK)
        *out = consumer;
    else
        hr_consumer_close(consumer, NULL);
    return status;
}

/* Closing. */

static void stop_reading(void *context)
{
    struct hr_consumer *consumer = context;
    pthread_mutex_lock(&consumer->lock);
    consumer->is_closing = consumer->is_fetch_stale = true;
    consumer_advance(consumer);
}

static void note_membership(void *context)
{
    struct hr_consumer *consumer = context;
    consumer->has_joined &= session_facts(consumer->client.session).is_connected;
}

static enum hr_status leave(struct hr_consumer *consumer, struct hr_error *err)
{
    runtime_run(session_runtime(consumer->client.session), note_membership, consumer);
    if (!consumer->has_joined)
        return HR_OK;
    struct hr_error cause;
    enum hr_status status =
        hr_group_leave(&consumer->client, consumer->topic_ref, consumer->own_ref, &cause);
    /* Anything else means that the group, the membership or the connection is gone already. */
    if (status != HR_TIMEOUT && status != HR_DENIED && status != HR_IO)
        return HR_OK;
    if (err != NULL)
        *err = cause;
    return status;
}

static void abandon_errands(void *context)
{
    struct hr_consumer *consumer = context;
    for (struct list *link; (link = list_shift(&consumer->errands)) != NULL;) {
        struct errand *errand = CONTAINER_OF(link, struct errand, link);
        errand->consumer = NULL;
        session_withdraw(&errand->request);
    }
    timer_close(consumer->timer);
}

enum hr_status hr_consumer_close(struct hr_consumer *consumer, struct hr_error *err)
{
    if (consumer == NULL)
        return HR_OK;
    struct session *session = consumer->client.session;
    enum hr_status status = runtime_check_may_wait(session_runtime(session), err);
    if (status != HR_OK)
        return status;
    runtime_run(session_runtime(session), stop_reading, consumer);
    status = commit_all(consumer, false, err);
    enum hr_status left = leave(consumer, status == HR_OK ? err : NULL);
    runtime_run(session_runtime(session), abandon_errands, consumer);

    for (struct map_entry *entry; (entry = map_shift(&consumer->places)) != NULL;)
        free(CONTAINER_OF(entry, struct place, entry));
    hr_polled_free(consumer->polled);
    hr_info_free(consumer->from_cut);
    hr_info_free(consumer->until_cut);
    pthread_cond_destroy(&consumer->changed);
    pthread_mutex_destroy(&consumer->lock);
    free(consumer);
    session_release(session);
    return status != HR_OK ? status : left;
}

/* Messages. The next five need the lock. */

static bool is_last_of_reply(const struct hr_consumer *consumer)
{
    const struct place *place = consumer->polled_place;
    return place->handed_out == MIN(consumer->polled->end_offset, place->end);
}

static void finish_processing(struct hr_consumer *consumer)
{
    struct place *place = consumer->polled_place;
    if (consumer->is_processing && consumer->polled_seeks == place->seeks)
        commit_note(consumer, place, place->handed_out,
                    consumer->options.commit_each_batch && is_last_of_reply(consumer));
    consumer->is_processing = false;
}

/* The reply's next message that is late enough, or NULL. */
static const struct hr_polled_message *skip_early(struct hr_consumer *consumer, struct place *place)
{
    const struct hr_polled_message *message = NULL;
    uint64_t skipped = 0;
    while ((message = hr_polled_next(consumer->polled)) != NULL &&
           message->append_time_us < place->skip_before_us)
        skipped = message->offset + 1;
    /* A handover waits until all that was polled is stored. But the next owner would not skip, so
     * this has to wait until no more early messages can come. */
    if (skipped > 0 && consumer->is_in_group && clock_wall_us() >= place->skip_before_us)
        commit_note(consumer, place, skipped, false);
    return message;
}

/* NULL once the reply has no more to give. */
static const struct hr_polled_message *take_message(struct hr_consumer *consumer)
{
    struct place *place = consumer->polled_place;
    const struct hr_polled_message *message =
        consumer->polled_seeks == place->seeks ? skip_early(consumer, place) : NULL;
    if (message == NULL || message->offset >= place->end) {
        if (message != NULL)
            place->next = message->offset; /* to be read again, should the end move */
        hr_polled_free(consumer->polled);
        consumer->polled = NULL;
        return NULL;
    }
    enum hr_commit_policy policy = consumer->options.commit;
    uint64_t polled_end = MIN(consumer->polled->end_offset, place->end);
    place->handed_out = message->offset + 1;
    consumer->is_processing = policy != HR_COMMIT_POLLED;
    if (policy == HR_COMMIT_DELIVERED)
        finish_processing(consumer);
    else if (policy == HR_COMMIT_POLLED && place->done != polled_end)
        commit_note(consumer, place, polled_end, true);
    return message;
}

/* Why there is no message, or HR_OK if one may yet come. */
static enum hr_status ask_for_more(struct hr_consumer *consumer, struct hr_error *err)
{
    enum hr_status status = consumer->error.status;
    if (status != HR_OK) {
        if (err != NULL)
            *err = consumer->error;
        consumer->error.status = HR_OK;
        return status;
    }
    if (consumer->is_ended)
        return error_set(err, HR_END_REACHED, "the consumer has reached the end");
    if (!consumer->is_wanted) {
        consumer->is_wanted = true;
        consumer_wake(consumer);
    }
    return HR_OK;
}

static enum hr_status wait_for_message(struct hr_consumer *consumer, uint64_t timeout_us,
                                       const struct hr_polled_message **out, struct hr_error *err)
{
    for (uint64_t deadline_us = 0;;) {
        const struct hr_polled_message *message =
            consumer->polled != NULL ? take_message(consumer) : NULL;
        if (message != NULL) {
            *out = message;
            return HR_OK;
        }
        enum hr_status status = ask_for_more(consumer, err);
        if (status != HR_OK)
            return status;
        uint64_t now_us = clock_steady_us();
        deadline_us = deadline_us != 0 ? deadline_us : clock_after(now_us, timeout_us);
        if (now_us >= deadline_us)
            return error_set(err, HR_NO_MESSAGE, "no message came in time");
        if (consumer->is_interrupted) {
            consumer->is_interrupted = false;
            return error_set(err, HR_CANCELLED, "the wait for a message was interrupted");
        }
        clock_wait_until(&consumer->changed, &consumer->lock, deadline_us);
    }
}

enum hr_status hr_consumer_next(struct hr_consumer *consumer, uint64_t timeout_us,
                                const struct hr_polled_message **out, struct hr_error *err)
{
    if (consumer == NULL || out == NULL)
        return error_null_argument(err);
    timeout_us = argument_or(timeout_us, 0);
    if (timeout_us > 0 &&
        runtime_check_may_wait(session_runtime(consumer->client.session), err) != HR_OK)
        return HR_WOULD_BLOCK;
    pthread_mutex_lock(&consumer->lock);
    finish_processing(consumer);
    enum hr_status status = consumer->is_closing
                                ? error_set(err, HR_CANCELLED, "the consumer is being closed")
                                : wait_for_message(consumer, timeout_us, out, err);
    pthread_mutex_unlock(&consumer->lock);
    return status;
}

enum hr_status hr_consumer_wait_async(struct hr_consumer *consumer, hr_ready_callback *callback,
                                      void *context, struct hr_error *err)
{
    if (consumer == NULL || callback == NULL)
        return error_null_argument(err);
    enum hr_status status = HR_OK;
    pthread_mutex_lock(&consumer->lock);
    if (consumer->is_closing) {
        status = error_set(err, HR_CANCELLED, "the consumer is being closed");
    } else if (consumer->on_ready != NULL) {
        status = error_set(err, HR_IN_USE, "the consumer is being waited for already");
    } else {
        consumer->on_ready = callback;
        consumer->ready_context = context;
        if (consumer_has_news(consumer))
            consumer_wake(consumer);
    }
    pthread_mutex_unlock(&consumer->lock);
    return status;
}

void hr_consumer_interrupt(struct hr_consumer *consumer)
{
    if (consumer == NULL)
        return;
    pthread_mutex_lock(&consumer->lock);
    consumer->is_interrupted = true;
    pthread_cond_broadcast(&consumer->changed);
    pthread_mutex_unlock(&consumer->lock);
}

void hr_consumer_done(struct hr_consumer *consumer)
{
    if (consumer == NULL)
        return;
    pthread_mutex_lock(&consumer->lock);
    finish_processing(consumer);
    pthread_mutex_unlock(&consumer->lock);
}

enum hr_status hr_consumer_seek(struct hr_consumer *consumer, uint32_t partition, uint64_t offset,
                                struct hr_error *err)
{
    if (consumer == NULL)
        return error_null_argument(err);
    pthread_mutex_lock(&consumer->lock);
    struct place *place = place_find(consumer, partition);
    bool is_own = place != NULL && !list_is_empty(&place->link);
    if (is_own)
        place_seek(consumer, place, offset);
    pthread_mutex_unlock(&consumer->lock);
    return is_own ? HR_OK
                  : error_set(err, HR_PARTITION_NOT_OWNED,
                              "the consumer does not read that partition");
}

static bool last_offset(struct hr_consumer *consumer, uint32_t partition, bool stored,
                        uint64_t *out)
{
    if (consumer == NULL || out == NULL)
        return false;
    pthread_mutex_lock(&consumer->lock);
    const struct place *place = place_find(consumer, partition);
    uint64_t next = place == NULL ? 0 : stored ? place->stored : place->handed_out;
    pthread_mutex_unlock(&consumer->lock);
    if (next > 0)
        *out = next - 1;
    return next > 0;
}

bool hr_consumer_last_read(struct hr_consumer *consumer, uint32_t partition, uint64_t *out)
{
    return last_offset(consumer, partition, false, out);
}

bool hr_consumer_last_stored(struct hr_consumer *consumer, uint32_t partition, uint64_t *out)
{
    return last_offset(consumer, partition, true, out);
}
