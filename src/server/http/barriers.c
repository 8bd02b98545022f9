/* Barrier groups and their cuts. */
#include "base/units.h"
#include "server/http/routes.h"
#include "server/http/shapes.h"

static void put_text_or_null(struct buffer *out, const char *key, struct bytes text)
{
    if (text.size > 0)
        json_put_text(out, key, text);
    else
        json_put_null(out, key);
}

static void put_number_or_null(struct buffer *out, const char *key, uint64_t number)
{
    if (number > 0)
        json_put_number(out, key, number);
    else
        json_put_null(out, key);
}

static void put_names(struct buffer *out, struct barrier_topic names)
{
    put_text_or_null(out, "stream", names.stream);
    put_text_or_null(out, "topic", names.topic);
    json_put_text(out, "kafka_name", names.kafka_name);
}

static void put_group(struct buffer *out, const struct barrier_description *group)
{
    json_begin_object(out, NULL);
    json_put_text(out, "name", group->name);
    json_begin_array(out, "topics");
    for (uint32_t i = 0; i < group->topic_count; i++) {
        json_begin_object(out, NULL);
        put_names(out, group->topics[i]);
        json_end_object(out);
    }
    json_end_array(out);
    put_number_or_null(out, "interval", group->interval_us);
    json_put_number(out, "retained_cuts", group->retained_cuts);
    json_put_bool(out, "pin", group->pins);
    put_number_or_null(out, "last_epoch", (uint64_t)group->last_epoch);
    put_number_or_null(out, "last_complete_epoch", (uint64_t)group->last_complete_epoch);
    json_put_number(out, "cuts_count", group->cut_count);
    json_end_object(out);
}

static void put_cut_topic(struct buffer *out, const struct cut_topic *topic)
{
    json_begin_object(out, NULL);
    put_names(out, (struct barrier_topic){topic->stream, topic->topic, topic->name});
    json_begin_array(out, "partitions");
    for (uint32_t i = 0; i < topic->partition_count; i++) {
        json_begin_object(out, NULL);
        json_put_number(out, "partition_id", (uint64_t)topic->partitions[i].id);
        json_put_number(out, "next_offset", (uint64_t)topic->partitions[i].offset);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

static void put_consumer(struct buffer *out, const struct cut *cut,
                         const struct cut_consumer *consumer)
{
    json_begin_object(out, NULL);
    json_put_text(out, "kafka_name", cut->topics[consumer->topic].name);
    json_put_number(out, "partition_id", (uint64_t)consumer->partition);
    /* The first word stands for two kinds: by id and by name. */
    json_put_string(out, "kind", http_consumer_kind.words[MIN(MAX(consumer->kind, 2), 4) - 2]);
    if (consumer->name.size > 0)
        json_put_text(out, "consumer_id", consumer->name);
    else
        json_put_number(out, "consumer_id", consumer->id);
    json_put_number(out, "next_offset", (uint64_t)consumer->next);
    json_end_object(out);
}

static void put_cut(struct buffer *out, const struct cut *cut, bool with_consumers)
{
    json_begin_object(out, NULL);
    json_put_number(out, "epoch", (uint64_t)cut->epoch);
    json_put_number(out, "triggered_at", (uint64_t)cut->triggered_ms * 1000);
    json_put_number(out, "completed_at", (uint64_t)cut->completed_ms * 1000);
    json_put_string(out, "status", http_cut_status.words[!cut->is_complete]);
    json_begin_array(out, "topics");
    for (uint32_t i = 0; i < cut->topic_count; i++)
        put_cut_topic(out, &cut->topics[i]);
    json_end_array(out);
    json_begin_array(out, "missing");
    for (uint32_t i = 0; i < cut->missing_count; i++) {
        json_begin_object(out, NULL);
        json_put_text(out, "kafka_name", cut->missing[i].topic);
        json_put_number(out, "partition_id", (uint64_t)cut->missing[i].partition);
        json_end_object(out);
    }
    json_end_array(out);
    if (with_consumers) {
        json_begin_array(out, "consumers");
        for (uint32_t i = 0; i < cut->consumer_count; i++)
            put_consumer(out, cut, &cut->consumers[i]);
        json_end_array(out);
    }
    json_end_object(out);
}

static void put_located(struct buffer *out, const struct broker_barrier *barrier)
{
    json_begin_object(out, NULL);
    json_put_number(out, "epoch", (uint64_t)barrier->epoch);
    json_begin_array(out, "partitions");
    for (uint32_t id = 0; id < barrier->count; id++) {
        json_begin_object(out, NULL);
        json_put_number(out, "partition_id", id);
        json_put_number(out, "next_offset", barrier->partitions[id].offset);
        json_put_number(out, "start_offset", barrier->partitions[id].start);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

static void put_results(struct buffer *out, const struct broker_barrier *barrier, bool is_list)
{
    if (is_list)
        json_begin_array(out, NULL);
    for (uint32_t i = 0; i < barrier->count; i++) {
        if (barrier->groups != NULL)
            put_group(out, &barrier->groups[i]);
        else
            put_cut(out, &barrier->cuts[i], barrier->with_consumers);
    }
    if (is_list)
        json_end_array(out);
}

static void finish(struct http_request *request, enum hr_status status)
{
    const struct broker_barrier *barrier = &request->barrier;
    const struct shape *output = request->route->output;
    if (status == HR_OK && barrier->verb == BARRIER_LOCATE)
        put_located(&request->reply.bytes, barrier);
    else if (status == HR_OK && output != NULL)
        put_results(&request->reply.bytes, barrier, output->kind == SHAPE_ARRAY);
    arena_free(barrier->arena.any);
    http_answer(request, status);
}

static void after_barrier(struct broker_call *call)
{
    finish(http_request_of(call), call->status);
}

/* Here JSON tells the two apart, so a name may be all digits. */
static enum hr_status read_reference(struct http_request *request, struct json_object *topic,
                                     const char *key, struct reference *out)
{
    struct json_object *value = json_get(topic, key);
    if (!json_object_is_type(value, json_type_string)) {
        out->id = (uint32_t)json_object_get_uint64(value);
        return HR_OK;
    }
    out->name = json_text_of(value);
    if (name_is_valid(out->name))
        return HR_OK;
    request->field = key;
    return error_set(&request->call.err, HR_MALFORMED, "a %s's name is 1 to %d bytes of UTF-8", key,
                     NAME_BYTES_MAX);
}

static enum hr_status read_definition(struct http_request *request)
{
    struct broker_barrier *barrier = &request->barrier;
    struct json_object *interval = json_get(request->input, "interval");
    struct json_object *topics = json_get(request->input, "topics");
    barrier->pins = json_get_bool(request->input, "pin");
    barrier->retained_cuts =
        (uint32_t)json_get_number_or(request->input, "retained_cuts", BARRIER_CUTS_MAX);
    if (!json_object_is_type(interval, json_type_string)) {
        barrier->interval_us = json_object_get_uint64(interval);
    } else if (!units_parse_duration(json_text_of(interval), &barrier->interval_us)) {
        request->field = "interval";
        return error_set(&request->call.err, HR_MALFORMED,
                         "interval must be a duration, such as 30s, or a number of microseconds");
    }

    barrier->topic_count = (uint32_t)json_object_array_length(topics);
    struct place *places = arena_allocate(&barrier->arena, barrier->topic_count * sizeof *places);
    barrier->topics = places;
    enum hr_status status = barrier->arena.failed ? error_no_memory(&request->call.err) : HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < barrier->topic_count; i++) {
        struct json_object *topic = json_object_array_get_idx(topics, i);
        status = read_reference(request, topic, "stream", &places[i].stream);
        if (status == HR_OK)
            status = read_reference(request, topic, "topic", &places[i].topic);
    }
    return status;
}

void http_barrier(struct http_request *request)
{
    struct broker_barrier *barrier = &request->barrier;
    barrier->call.done = after_barrier;
    barrier->verb = request->route->verb;
    barrier->group = request->parameters[barrier->verb == BARRIER_LOCATE ? 2 : 0];
    if (barrier->verb == BARRIER_LOCATE) {
        barrier->epoch = (int64_t)json_get_number(request->query, "epoch");
        barrier->topics = &request->place;
        barrier->topic_count = 1;
    } else if (barrier->verb == BARRIER_LIST) {
        barrier->epoch = (int64_t)json_get_number(request->query, "from_epoch");
        barrier->count_max = (uint32_t)json_get_number_or(request->query, "count", UINT32_MAX);
        barrier->with_consumers = json_get_bool(request->query, "consumers");
    }
    enum hr_status status = barrier->verb == BARRIER_DEFINE ? read_definition(request) : HR_OK;
    if (status == HR_OK)
        broker_barrier(barrier);
    else
        finish(request, status);
}
