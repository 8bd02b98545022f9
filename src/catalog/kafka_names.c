#include "catalog/kafka_names.h"

static bool is_taken(const struct catalog_state *state, const struct topic *topic)
{
    const struct topic *holder = state_topic_by_kafka_name(state, topic->options.kafka_name);
    return holder != NULL && holder->created_op != topic->created_op;
}

enum hr_status kafka_name_choose(const struct catalog_state *state, struct topic *topic,
                                 struct kafka_name *storage, struct hr_error *err)
{
    struct bytes *name = &topic->options.kafka_name;
    if (topic->options.is_set[TOPIC_KAFKA_NAME])
        return is_taken(state, topic)
                   ? error_set(err, HR_INVALID_OPTION, "another topic has the Kafka name '%.*s'",
                               BYTES_TEXT(*name))
                   : HR_OK;
    struct bytes stream = topic->stream->item.name;
    bool is_bare = bytes_equal_text(stream, KAFKA_STREAM_NAME);
    size_t size = (is_bare ? 0 : stream.size + 1) + topic->item.name.size;
    *name = (struct bytes){0};
    if (size > KAFKA_NAME_BYTES_MAX)
        return HR_OK;
    char *at = storage->text;
    if (!is_bare) {
        at = mempcpy(at, stream.data, stream.size);
        *at++ = '.';
    }
    memcpy(at, topic->item.name.data, topic->item.name.size);
    *name = (struct bytes){(const uint8_t *)storage->text, size};
    if (!kafka_name_is_valid(*name) || is_taken(state, topic) || topic_is_barrier_state(topic))
        *name = (struct bytes){0};
    return HR_OK;
}
