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

enum hr_status seat_take(struct broker_client *client, const struct seat *seat, enum seat_use use,
                         struct view *view, struct taken_seat *out, struct hr_error *err)
{
    out->partition = NULL;
    enum hr_status status = view_open(view, client, ACTION_CONSUME, &seat->place, err);
    if (status != HR_OK)
        return status;
    uint32_t partition = seat->has_partition ? seat->partition : 0;
    out->in_group = seat->consumer.kind == CONSUMER_GROUP;
    if (out->in_group)
        status = take_in_group(client, seat, use, &view->found, &partition, err);
    if (status == HR_OK)
        status = partition_acquire(view->found.topic, partition, &out->partition, err);
    if (status != HR_OK) {
        view_close(view);
        return status;
    }
    out->key = out->in_group ? consumer_key_of_group(view->found.group->item.id)
                             : consumer_key_of_single(seat->consumer.reference);
    return HR_OK;
}
