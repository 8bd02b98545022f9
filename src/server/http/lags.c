/* The groups of both protocols, with their lag. */
#include "broker/kafka/groups.h"
#include "broker/lag.h"
#include "server/http/routes.h"

enum { PARTITION_ROWS_MAX = 1000000 };

struct listing {
    struct buffer *out;
    struct view view;
    struct bytes name; /* only groups of this one, unless it is empty */
    bool with_partitions;
    size_t partition_rows;
    struct group_description *kafka_groups; /* sorted by name */
    size_t kafka_group_count;
};

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(((const struct group_description *)left)->name,
                         ((const struct group_description *)right)->name);
}

static size_t count_members(const struct listing *listing, const struct consumer_lag *group)
{
    if (group->kind == KEY_GROUP)
        return state_group(listing->view.found.topic, (struct reference){.id = group->id})
            ->member_count;
    const struct group_description wanted = {.name = group->name};
    const struct group_description *found =
        listing->kafka_group_count > 0
            ? bsearch(&wanted, listing->kafka_groups, listing->kafka_group_count, sizeof wanted,
                      compare_names)
            : NULL;
    return found != NULL ? found->size : 0;
}

static void put_partitions(struct buffer *out, const struct topic *topic,
                           const struct consumer_lag *group)
{
    json_begin_array(out, "partitions");
    for (uint32_t id = 0; id < topic->partition_count; id++) {
        struct partition_lag partition = lag_in_partition(topic, id, group);
        json_begin_object(out, NULL);
        json_put_number(out, "partition_id", id);
        if (partition.is_stored)
            json_put_number(out, "next_offset", partition.next);
        else
            json_put_null(out, "next_offset");
        json_put_number(out, "end_offset", partition.end);
        json_put_number(out, "lag", partition.lag);
        json_end_object(out);
    }
    json_end_array(out);
}

static void put_group(const struct listing *listing, const struct consumer_lag *group)
{
    struct buffer *out = listing->out;
    const struct topic *topic = listing->view.found.topic;
    json_begin_object(out, NULL);
    json_put_string(out, "protocol", group->kind == KEY_GROUP ? "iggy" : "kafka");
    json_put_text(out, "name", group->name);
    json_put_number(out, "group_id", group->id);
    json_put_number(out, "stream_id", topic->stream->item.id);
    json_put_text(out, "stream", topic->stream->item.name);
    json_put_number(out, "topic_id", topic->item.id);
    json_put_text(out, "topic", topic->item.name);
    json_put_number(out, "members_count", count_members(listing, group));
    json_put_number(out, "lag", group->lag);
    if (listing->with_partitions)
        put_partitions(out, topic, group);
    json_end_object(out);
}

/* Of the view's topic. Iggy's groups take more than the right to consume it. */
static enum hr_status put_groups(struct listing *listing, struct hr_error *err)
{
    const struct found *found = &listing->view.found;
    bool sees_iggys = access_allows(found->session->user, ACTION_READ_GROUP, found);
    struct arena arena = {0};
    for (const struct consumer_lag *group = lag_list(listing->view.state, found->topic, &arena);
         group != NULL && listing->partition_rows <= PARTITION_ROWS_MAX; group = group->next) {
        bool is_visible = group->kind == KEY_GROUP ? sees_iggys : group->kind == KEY_KAFKA_GROUP;
        if (!is_visible || (listing->name.size > 0 && !bytes_equal(listing->name, group->name)))
            continue;
        listing->partition_rows += listing->with_partitions ? found->topic->partition_count : 0;
        put_group(listing, group);
    }
    arena_free(arena.any);
    if (listing->partition_rows > PARTITION_ROWS_MAX)
        return error_set(err, HR_TOO_LARGE, "that is over %d partitions: give a group's name",
                         PARTITION_ROWS_MAX);
    return arena.failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status put_groups_everywhere(struct listing *listing, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (const struct topic *topic = NULL;
         status == HR_OK && (topic = state_next_topic_anywhere(listing->view.state, topic));) {
        struct place place = place_of_topic(topic);
        if (view_move(&listing->view, ACTION_CONSUME, &place, NULL) == HR_OK)
            status = put_groups(listing, err);
    }
    return status;
}

static enum hr_status put_listing(struct http_request *request, struct listing *listing)
{
    struct hr_error *err = &request->call.err;
    struct bytes stream = json_get_text(request->query, "stream_id");
    struct bytes topic = json_get_text(request->query, "topic_id");
    bool has_place = stream.size > 0 && topic.size > 0;
    if (!has_place && (stream.size > 0 || topic.size > 0 || listing->with_partitions)) {
        request->field = stream.size > 0 ? "topic_id" : "stream_id";
        return error_set(err, HR_MALFORMED,
                         "stream_id and topic_id go together, and partitions needs both");
    }
    struct place place = {0};
    if (has_place)
        place = (struct place){.stream = url_reference(stream), .topic = url_reference(topic)};
    enum hr_status status =
        view_open(&listing->view, request->call.client,
                  has_place ? ACTION_CONSUME : ACTION_USE_KAFKA_GROUPS, &place, err);
    if (status != HR_OK)
        return status;
    json_begin_array(listing->out, NULL);
    status = has_place ? put_groups(listing, err) : put_groups_everywhere(listing, err);
    json_end_array(listing->out);
    view_close(&listing->view);
    return status;
}

void http_list_lags(struct http_request *request)
{
    struct listing listing = {.out = &request->reply.bytes,
                              .name = json_get_text(request->query, "name"),
                              .with_partitions = json_get_bool(request->query, "partitions")};
    struct arena arena = {0};
    /* A lack of rights is met again below, with its cause. */
    if (kafka_groups_list(request->call.client, &arena, &listing.kafka_groups,
                          &listing.kafka_group_count) == HR_OK)
        qsort(listing.kafka_groups, listing.kafka_group_count, sizeof *listing.kafka_groups,
              compare_names);
    enum hr_status status =
        arena.failed ? error_no_memory(&request->call.err) : put_listing(request, &listing);
    arena_free(arena.any);
    http_answer(request, status);
}
