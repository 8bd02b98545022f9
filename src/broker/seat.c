#include "broker/seat.h"

#include <inttypes.h>

#include "base/random.h"

static uint32_t next_owned(struct broker_client *client, const struct group *group,
                           const struct member *member)
{
    /* One count for a client that alternates between groups could always land on the same ones. */
    if (client->turn_group != group && client->turn_group != NULL)
        random_fill(&client->turn, sizeof client->turn);
    client->turn_group = group;
    for (uint32_t i = 0; i < group->share_count; i++) {
        uint32_t partition = client->turn++ % group->share_count;
        if (group_may_poll(group, member->id, partition))
            return partition;
    }
    return 0;
}

static enum hr_status take_in_group(struct broker_client *client, const struct seat *seat,
                                    enum seat_use use, struct found *found, uint32_t *partition,
                                    struct hr_error *err)
{
    enum hr_status status =
        access_find_group(found->topic, seat->consumer.reference, &found->group, err);
    if (status != HR_OK || use == SEAT_TO_LOOK)
        return status;
    const struct group *group = found->group;
    const struct member *member = state_member(group, found->session->id);
    if (use == SEAT_TO_POLL && !seat->has_partition) {
        if (member == NULL) /* an empty answer would look like an idle topic for ever */
            return error_set(err, HR_NOT_A_MEMBER, "this client is not in group '%.*s'",
                             BYTES_TEXT(group->item.name));
        *partition = next_owned(client, group, member);
    }
    /* A member that polls a partition that has just been deleted is to fetch its assignment. */
    if (*partition >= found->topic->partition_count && (use == SEAT_TO_COMMIT || member == NULL))
        return HR_OK;
    bool allowed =
        member != NULL && (use == SEAT_TO_POLL ? group_may_poll(group, member->id, *partition)
                                               : group->shares[*partition].owner == member->id);
    if (allowed)
        return HR_OK;
    return error_set(err, HR_PARTITION_NOT_OWNED,
                     "this client does not own partition %" PRIu32 " in group '%.*s'", *partition,
                     BYTES_TEXT(group->item.name));
}

static enum hr_status check_fence(const struct seat *seat, enum seat_use use,
                                  const struct taken_seat *taken, struct hr_error *err)
{
    enum hr_status status =
        partition_check_incarnation(taken->partition, seat->fence.incarnation, err);
    if (status != HR_OK || use == SEAT_TO_LOOK || seat->fence.owner_generation == 0 ||
        seat->fence.owner_generation == taken->context.fence.owner_generation)
        return status;
    return error_set(err, HR_PARTITION_NOT_OWNED,
                     "partition %" PRIu32 " has had another owner since", taken->partition->id);
}

enum hr_status seat_find(struct broker_client *client, const struct seat *seat, enum seat_use use,
                         struct view *view, struct taken_seat *out, struct hr_error *err)
{
    *out = (struct taken_seat){.in_group = seat->consumer.kind == CONSUMER_GROUP};
    if (seat->consumer.kind == CONSUMER_EXTERNAL_GROUP)
        return error_set(err, HR_UNSUPPORTED, "there are no external groups");
    uint32_t id = seat->has_partition ? seat->partition : 0;
    enum hr_status status =
        out->in_group ? take_in_group(client, seat, use, &view->found, &id, err) : HR_OK;
    if (status == HR_OK)
        status = partition_acquire(view->found.topic, id, &out->partition, err);
    if (status != HR_OK)
        return status;
    const struct group *group = view->found.group;
    out->key = out->in_group ? consumer_key_of_group(group->item.id)
                             : consumer_key_of_single(seat->consumer.reference);
    out->context = (struct seat_context){.fence.incarnation = out->partition->log_id,
                                         .op = view->state->head.op};
    if (out->in_group && id < group->share_count)
        out->context.fence.owner_generation = group->shares[id].owned_since_op;
    status = check_fence(seat, use, out, err);
    if (status != HR_OK) {
        partition_release(out->partition);
        out->partition = NULL;
    }
    return status;
}

enum hr_status seat_take(struct broker_client *client, const struct seat *seat, enum seat_use use,
                         struct view *view, struct taken_seat *out, struct hr_error *err)
{
    *out = (struct taken_seat){0};
    enum hr_status status = view_open(view, client, ACTION_CONSUME, &seat->place, err);
    if (status != HR_OK)
        return status;
    status = seat_find(client, seat, use, view, out, err);
    if (status != HR_OK)
        view_close(view);
    return status;
}

struct stored_offset seat_stored_offset(const struct taken_seat *taken)
{
    pthread_mutex_lock(&taken->partition->lock);
    const struct position *position = position_find(taken->partition, &taken->key);
    struct stored_offset stored = {0};
    if (position != NULL && position->stored.exists)
        stored = (struct stored_offset){.exists = true, .next = position->stored.next};
    pthread_mutex_unlock(&taken->partition->lock);
    return stored;
}
