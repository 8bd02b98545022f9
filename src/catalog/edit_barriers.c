/* Operations on barrier groups. */
#include <inttypes.h>

#include "catalog/edit.h"
#include "catalog/kafka_names.h"

static enum hr_status check_definition(const struct barrier_entry *barrier, struct hr_error *err)
{
    struct bytes name = barrier->item.name;
    if (!name_is_valid(name) || memchr(name.data, ':', name.size) != NULL)
        return error_set(err, HR_INVALID_BARRIER,
                         "a barrier group's name is 1 to 255 bytes of UTF-8, without a colon");
    if (barrier->member_count < 1 || barrier->member_count > BARRIER_TOPICS_MAX)
        return error_set(err, HR_INVALID_BARRIER, "a barrier group has 1 to %d topics",
                         BARRIER_TOPICS_MAX);
    if (barrier->retained_cuts < 1 || barrier->retained_cuts > BARRIER_CUTS_MAX)
        return error_set(err, HR_INVALID_BARRIER, "a barrier group retains 1 to %d cuts",
                         BARRIER_CUTS_MAX);
    if (barrier->interval_us != 0 && (barrier->interval_us < BARRIER_INTERVAL_US_MIN ||
                                      barrier->interval_us > BARRIER_INTERVAL_US_MAX))
        return error_set(err, HR_INVALID_BARRIER, "the interval is from 1 second to 365 days");
    return HR_OK;
}

static enum hr_status check_member(const struct txn *txn, const struct barrier_entry *barrier,
                                   const struct barrier_member *member, struct hr_error *err)
{
    const struct topic *topic = state_topic_of(txn->state, member->identity);
    const char *fault = NULL;
    if (member->kafka_name.size == 0)
        fault = "has no Kafka name, under which cuts are published: give it one with the topic"
                " option kafka_name";
    if (topic_is_barrier_state(topic))
        fault = "holds the cuts, and cannot be in one";
    for (const struct barrier_member *other = barrier->members; other < member; other++)
        if (other->identity.created_op == member->identity.created_op)
            fault = "is named twice";
    if (fault == NULL)
        return HR_OK;
    return error_set(err, HR_INVALID_BARRIER, "topic '%.*s/%.*s' %s",
                     BYTES_TEXT(topic->stream->item.name), BYTES_TEXT(topic->item.name), fault);
}

static enum hr_status create_state_topic(struct txn *txn, const struct key_wraps *wraps,
                                         struct hr_error *err)
{
    struct bytes name = bytes_of_text(BARRIER_STATE_NAME);
    struct topic_options options = {.kafka_name = name};
    topic_options_set(&options, TOPIC_KAFKA_NAME, 1);
    topic_options_set(&options, TOPIC_CLEANUP, CLEANUP_COMPACT);
    topic_options_set(&options, TOPIC_DURABILITY, DURABILITY_PERSISTED);
    topic_options_set(&options, TOPIC_SEGMENT_SIZE, 64 * MIB);
    struct bytes stream_name = bytes_of_text(KAFKA_STREAM_NAME);
    struct stream *stream = state_stream(txn->state, (struct reference){.name = stream_name});
    struct stream created;
    enum hr_status status =
        stream != NULL ? HR_OK : edit_create_stream(txn, stream_name, wraps, &created, err);
    if (status == HR_OK)
        status = edit_create_topic(txn, stream != NULL ? stream : &created, name, 1, &options, err);
    if (status != HR_OK)
        error_prefix(err, "create " KAFKA_STREAM_NAME "/" BARRIER_STATE_NAME);
    return status;
}

enum hr_status edit_define_barrier(struct txn *txn, const struct barrier_entry *barrier,
                                   const struct key_wraps *wraps, struct hr_error *err)
{
    enum hr_status status = check_definition(barrier, err);
    for (uint32_t i = 0; status == HR_OK && i < barrier->member_count; i++)
        status = check_member(txn, barrier, &barrier->members[i], err);
    if (status != HR_OK)
        return status;
    const struct catalog_state *state = txn->state;
    const struct barrier_entry *old = state_barrier(state, barrier->item.name);
    if ((old == NULL || old->member_count == 0) && state_count_barriers(state) >= BARRIERS_MAX)
        return error_set(err, HR_INVALID_BARRIER, "there are %d barrier groups at most",
                         BARRIERS_MAX);
    struct barrier_entry stored = *barrier;
    stored.item.id = old != NULL ? old->item.id : state->barriers.id_limit;
    stored.epoch_floor = old != NULL ? old->epoch_floor : 0;
    txn_put_barrier(txn, &stored);
    return state_barrier_topic(state) == NULL ? create_state_topic(txn, wraps, err) : HR_OK;
}

void edit_delete_barrier(struct txn *txn, const struct barrier_entry *barrier, int64_t last_epoch)
{
    txn_put_barrier(txn, &(struct barrier_entry){.item = barrier->item, .epoch_floor = last_epoch});
}
