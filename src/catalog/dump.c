#include "catalog/dump.h"

#include <stdlib.h>

#include "base/random.h"

static bool has_topic(const struct barrier_entry *only, const struct topic *topic)
{
    bool found = topic != NULL && (only == NULL || topic_is_barrier_state(topic));
    for (uint32_t i = 0; topic != NULL && !found && i < only->member_count; i++)
        found = only->members[i].identity.created_op == topic->created_op;
    return found;
}

static bool has_stream(const struct barrier_entry *only, const struct stream *stream)
{
    bool found = stream != NULL && only == NULL;
    for (const struct topic *topic = NULL;
         stream != NULL && !found && (topic = state_next_topic(stream, topic)) != NULL;)
        found = has_topic(only, topic);
    return found;
}

static void dump_user(struct txn *txn, const struct barrier_entry *only, const struct user *user)
{
    const struct permissions *granted = &user->permissions;
    struct user copy = *user;
    struct permissions *kept = &copy.permissions;
    *kept = (struct permissions){granted->global,
                                 calloc(granted->grant_count + 1, sizeof *granted->grants), 0};
    txn->rows.failed |= kept->grants == NULL;
    for (size_t i = 0; kept->grants != NULL && i < granted->grant_count; i++) {
        struct grant grant = granted->grants[i];
        const struct stream *stream =
            state_stream(txn->state, (struct reference){.id = grant.stream});
        if (only == NULL ||
            (has_stream(only, stream) &&
             (grant.topic == SCOPE_WHOLE ||
              has_topic(only, state_topic(stream, (struct reference){.id = grant.topic})))))
            kept->grants[kept->grant_count++] = grant;
    }
    txn_put_user(txn, &copy);
    permissions_free(kept);
    MAP_EACH (entry, &user->tokens)
        txn_put_token(txn, CONTAINER_OF(entry, struct token, by_name));
}

static void dump_topic(struct txn *txn, const struct topic *topic)
{
    txn_put_topic(txn, topic);
    for (uint32_t id = 0; id < topic->partition_count; id++)
        txn_put_partition_entry(txn, topic, id, &topic->partitions[id]);
    for (const struct group *group = NULL; (group = state_next_group(topic, group)) != NULL;)
        txn_put_group(txn, &(struct group){.item = group->item,
                                           .topic = group->topic,
                                           .created_op = group->created_op,
                                           .generation = group->generation});
}

void catalog_dump(const struct catalog_state *state, const struct barrier_entry *only,
                  struct buffer *out)
{
    struct txn txn = {.state = state, .head = state->head, .rows = *out};
    memset(txn.head.change_floors, 0, sizeof txn.head.change_floors);
    txn_put_head(&txn);
    for (const struct user *user = NULL; (user = state_next_user(state, user)) != NULL;)
        dump_user(&txn, only, user);
    for (const struct stream *stream = NULL; (stream = state_next_stream(state, stream)) != NULL;) {
        if (!has_stream(only, stream))
            continue;
        txn_put_stream(&txn, stream);
        for (const struct topic *topic = NULL; (topic = state_next_topic(stream, topic)) != NULL;)
            if (has_topic(only, topic))
                dump_topic(&txn, topic);
    }
    MAP_EACH (entry, &state->kafka_groups.by_id) {
        const struct item *group = CONTAINER_OF(entry, struct item, by_id);
        txn_put_kafka_group(&txn, group->id, group->name, (struct bytes){0});
    }
    MAP_EACH (entry, &state->barriers.by_id) {
        const struct barrier_entry *barrier = CONTAINER_OF(entry, struct barrier_entry, item.by_id);
        if (only == NULL || barrier == only)
            txn_put_barrier(&txn, barrier);
    }
    *out = txn.rows;
}

void catalog_refound(struct txn *txn, const struct catalog_head *head, struct bytes rows)
{
    uint64_t now_us = txn->head.op_time_us;
    txn->head = *head;
    txn->head.op++;
    txn->head.op_time_us = MAX(head->op_time_us + 1, now_us);
    random_fill(&txn->head.change_log_id, sizeof txn->head.change_log_id);
    /* The new change log must not pass for the whole history. */
    for (size_t id = 0; id < RING_COUNT; id++)
        txn->head.change_floors[id] =
            (struct change_floor){{txn->head.op, 0}, txn->head.op_time_us};
    struct reader r = reader_of(rows);
    for (struct row row; txn_next_row(&r, &row);)
        if (row.key.kind != ROW_HEAD)
            txn_put_row(txn, row.key, row.body);
}
