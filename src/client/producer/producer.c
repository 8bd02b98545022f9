/* Creating and freeing a producer. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/arguments.h"
#include "client/counting.h"
#include "client/producer/internal.h"

/* Further direct sends wait their turn. The server remembers each lane that has sent to it. */
enum { DIRECT_LANES_MAX = 32 };

static enum hr_status complete(struct hr_producer_options *options, struct hr_error *err)
{
    if ((unsigned)options->mode > HR_PRODUCER_BACKGROUND ||
        (unsigned)options->sharding > HR_SHARDING_BALANCED ||
        (unsigned)options->backpressure > HR_BACKPRESSURE_FAIL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "mode, sharding or backpressure is not a value of its enum");
    bool is_direct = options->mode == HR_PRODUCER_DIRECT;
    if (is_direct &&
        (options->batch_size != 0 || options->max_buffer_size != 0 || options->shards != 0 ||
         options->max_in_flight != 0 || options->backpressure != HR_BACKPRESSURE_BLOCK ||
         options->on_failure != NULL))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "an option is set that needs the mode HR_PRODUCER_BACKGROUND");
    if (options->backpressure_timeout_us != 0 && options->backpressure != HR_BACKPRESSURE_TIMEOUT)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "backpressure_timeout_us needs HR_BACKPRESSURE_TIMEOUT");
    options->retries = argument_or(options->retries, 3);
    options->retry_interval_us = argument_or(options->retry_interval_us, SECOND_US);
    options->linger_us = argument_or(options->linger_us, is_direct ? 0 : MILLISECOND_US);
    options->backpressure_timeout_us = argument_or(options->backpressure_timeout_us, 0);
    options->batch_length = argument_or(options->batch_length, 1000);
    options->batch_size = argument_or(options->batch_size, MIB);
    options->max_buffer_size = argument_or(options->max_buffer_size, 32 * MIB);
    options->shards = argument_or(options->shards, 1);
    options->max_in_flight = argument_or(options->max_in_flight, 1);
    if (options->batch_length == 0 || options->batch_size == 0 || options->max_buffer_size == 0 ||
        options->shards == 0 || options->max_in_flight == 0)
        return error_set(err, HR_INVALID_ARGUMENT, "a size or a number of things is HR_ZERO");
    return HR_OK;
}

static enum hr_status count_partitions(struct session *session, struct destination *destination,
                                       struct hr_error *err)
{
    struct counting counting;
    counting_init(&counting, session, true, destination->stream, destination->topic, NULL);
    enum hr_status status = session_call(session, &counting.request, err);
    if (status == HR_OK && counting.partition_count > 0) {
        destination->partition_count = counting.partition_count;
        destination->counted_us = clock_steady_us();
    }
    return status;
}

/* Whoever loses a race to create one has what it wanted. */
static enum hr_status create_stream(struct hr_client *client, struct hr_ref stream,
                                    struct hr_error *err)
{
    enum hr_status status = hr_stream_create(client, stream.name, NULL, NULL, err);
    return status == HR_STREAM_EXISTS ? HR_OK : status;
}

static enum hr_status find_or_create(struct hr_client *client, struct destination *destination,
                                     const struct hr_producer_options *options,
                                     struct hr_error *err)
{
    struct hr_topic_ref ref = destination->ref;
    enum hr_status status = count_partitions(client->session, destination, err);
    if (status == HR_TOPIC_NOT_FOUND &&
        !session_has_feature(client->session, HR_FEATURE_IDEMPOTENCE)) {
        /* Iggy's own server does not say which of the two is missing. */
        const struct hr_stream_info *stream = NULL;
        enum hr_status found = hr_stream_get(client, ref.stream, &stream, err);
        hr_info_free(stream);
        status = found == HR_OK ? status : found;
    }
    bool may_create_topic = !options->no_create_topic && ref.topic.name != NULL;
    if (status == HR_STREAM_NOT_FOUND && !options->no_create_stream && ref.stream.name != NULL) {
        status = create_stream(client, ref.stream, err);
        if (status == HR_OK)
            status = count_partitions(client->session, destination, err);
    }
    if (status != HR_TOPIC_NOT_FOUND || !may_create_topic)
        return status;
    status = hr_topic_create(client, ref.stream, ref.topic.name, options->topic_options, NULL, err);
    if (status != HR_OK && status != HR_TOPIC_EXISTS)
        return status;
    return count_partitions(client->session, destination, err);
}

static void destroy(struct hr_producer *producer)
{
    for (struct map_entry *entry; (entry = map_shift(&producer->destinations)) != NULL;)
        free(CONTAINER_OF(entry, struct destination, entry));
    shards_destroy(&producer->shards);
    report_clear(&producer->unreported);
    pthread_mutex_destroy(&producer->lock);
    free(producer);
}

static enum hr_status add_home(struct hr_producer *producer, struct hr_topic_ref ref,
                               struct hr_error *err)
{
    struct reference stream;
    struct reference topic;
    enum hr_status status = argument_read_topic(ref, &stream, &topic, err);
    if (status != HR_OK)
        return status;
    uint8_t storage[DESTINATION_KEY_BYTES_MAX];
    struct bytes key = destination_key(stream, topic, storage);
    struct destination *home = destination_new(key);
    if (home == NULL ||
        !map_add(&producer->destinations, &home->entry, (struct bytes){home->key, key.size})) {
        free(home);
        return error_no_memory(err);
    }
    home->references = 1;
    producer->home = home;
    return HR_OK;
}

static enum hr_status set_up(struct hr_producer *producer, struct hr_client *client,
                             struct hr_topic_ref topic, const struct hr_producer_options *given,
                             struct hr_error *err)
{
    struct hr_producer_options *options = &producer->options;
    struct partitioning partitioning;
    enum hr_status status = argument_read_struct(options, sizeof *options, given, err);
    if (status == HR_OK)
        status = complete(options, err);
    if (status == HR_OK)
        status = message_read_partitioning(options->partitioning, &partitioning, err);
    if (status == HR_OK)
        status = add_home(producer, topic, err);
    if (status == HR_OK && !shards_init(&producer->shards, options))
        status = error_no_memory(err);
    if (status == HR_OK)
        status = find_or_create(client, producer->home, options, err);
    if (status != HR_OK)
        return status;
    options->partitioning = NULL;
    options->topic_options = NULL;
    producer->route = route_of(partitioning);
    producer->lanes_max = options->mode == HR_PRODUCER_DIRECT
                              ? DIRECT_LANES_MAX
                              : (size_t)MIN(producer->shards.count, options->max_in_flight);
    runtime_run(session_runtime(producer->session), dispatch_start, producer);
    return producer->timer != NULL ? HR_OK : error_no_memory(err);
}

enum hr_status hr_producer_create(struct hr_client *client, struct hr_topic_ref topic,
                                  const struct hr_producer_options *options,
                                  struct hr_producer **out, struct hr_error *err)
{
    if (client == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_producer *producer = calloc(1, sizeof *producer);
    if (producer == NULL)
        return error_no_memory(err);
    producer->session = client->session;
    pthread_mutex_init(&producer->lock, NULL);
    list_init(&producer->sends);
    list_init(&producer->flushes);
    list_init(&producer->finished);
    list_init(&producer->busy_lanes);
    list_init(&producer->idle_lanes);
    random_fill(&producer->next_id, sizeof producer->next_id);
    producer->next_id.high |= 1;

    struct hr_error cause; /* a step may fail although the call succeeds */
    enum hr_status status = set_up(producer, client, topic, options, &cause);
    if (status != HR_OK) {
        destroy(producer);
        if (err != NULL)
            *err = cause;
        return status;
    }
    session_retain(producer->session);
    *out = producer;
    return HR_OK;
}

enum hr_status hr_producer_free(struct hr_producer *producer)
{
    if (producer == NULL)
        return HR_OK;
    struct session *session = producer->session;
    enum hr_status status = runtime_check_may_wait(session_runtime(session), NULL);
    if (status != HR_OK)
        return status;
    runtime_run(session_runtime(session), dispatch_abort, producer);
    runtime_run(session_runtime(session), dispatch_stop, producer); /* behind any last task */
    destroy(producer);
    session_release(session);
    return HR_OK;
}
