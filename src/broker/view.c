#include "broker/view.h"

#include "broker/internal.h"

enum hr_status view_open(struct view *view, struct broker_client *client, enum action action,
                         const struct place *place, struct hr_error *err)
{
    view->broker = client->broker;
    view->state = catalog_read_begin(client->broker->catalog);
    enum hr_status status =
        access_check(view->state, client->session, action, place, &view->found, err);
    if (status != HR_OK)
        view_close(view);
    return status;
}

enum hr_status view_move(struct view *view, enum action action, const struct place *place,
                         struct hr_error *err)
{
    return access_check(view->state, view->found.session->id, action, place, &view->found, err);
}

void view_close(struct view *view)
{
    catalog_read_end(view->broker->catalog);
}

enum hr_status view_check(struct broker_client *client, enum action action,
                          const struct place *place, struct hr_error *err)
{
    struct view view;
    enum hr_status status = view_open(&view, client, action, place, err);
    if (status == HR_OK)
        view_close(&view);
    return status;
}

enum hr_status view_acquire_partition(struct broker_client *client, enum action action,
                                      const struct place *place, uint32_t id,
                                      struct partition **out, struct hr_error *err)
{
    struct view view;
    enum hr_status status = view_open(&view, client, action, place, err);
    if (status != HR_OK)
        return status;
    status = partition_acquire(view.found.topic, id, out, err);
    view_close(&view);
    return status;
}

static void add(struct usage *sum, struct usage part)
{
    sum->messages += part.messages;
    sum->bytes += part.bytes;
    sum->partitions += part.partitions;
    sum->segments += part.segments;
}

struct log_state view_partition_state(const struct topic *topic, uint32_t id)
{
    const struct partition *partition = topic->partitions[id].attachment;
    return partition != NULL ? log_state(partition->log) : (struct log_state){.offline = true};
}

struct usage view_partition_usage(const struct topic *topic, uint32_t id, uint64_t *end_offset)
{
    struct log_state state = view_partition_state(topic, id);
    *end_offset = state.committed;
    /* One without files counts the segment that its next message will begin. */
    return (struct usage){state.records, state.bytes, 1, MAX(state.segments, 1U)};
}

struct usage view_topic_usage(const struct topic *topic)
{
    struct usage sum = {0};
    uint64_t end_offset = 0;
    for (uint32_t id = 0; id < topic->partition_count; id++)
        add(&sum, view_partition_usage(topic, id, &end_offset));
    return sum;
}

struct usage view_stream_usage(const struct stream *stream)
{
    struct usage sum = {0};
    for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
        add(&sum, view_topic_usage(topic));
    return sum;
}

void view_clients(const struct view *view, client_visit *visit, void *context)
{
    pthread_mutex_lock(&view->broker->clients_lock);
    LIST_EACH (link, &view->broker->clients) {
        const struct broker_client *client = CONTAINER_OF(link, struct broker_client, link);
        visit(context, client, state_session(view->state, client->session));
    }
    pthread_mutex_unlock(&view->broker->clients_lock);
}

struct totals view_totals(const struct view *view)
{
    struct totals totals = {.streams = item_table_count(&view->state->streams)};
    for (const struct topic *topic = NULL;
         (topic = state_next_topic_anywhere(view->state, topic)) != NULL;) {
        add(&totals.usage, view_topic_usage(topic));
        totals.topics++;
        totals.groups += item_table_count(&topic->groups);
    }
    pthread_mutex_lock(&view->broker->clients_lock);
    totals.clients = view->broker->client_count;
    pthread_mutex_unlock(&view->broker->clients_lock);
    if (disk_space(view->broker->config.disk, &totals.space, NULL) != HR_OK)
        totals.space = (struct disk_space){0};
    return totals;
}

bool view_is_member(struct broker_client *client)
{
    struct view view;
    if (view_open(&view, client, ACTION_READ_OWN, NULL, NULL) != HR_OK)
        return false;
    bool is_member = view.found.session->membership_count > 0;
    view_close(&view);
    return is_member;
}
