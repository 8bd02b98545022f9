/* Writing and reading the topic __barrier_state. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "broker/internal.h"
#include "log/cursor.h"

struct barrier_group *ledger_group(struct coordinator *coordinator, struct bytes name)
{
    struct map_entry *entry = map_find(&coordinator->groups, name);
    if (entry != NULL)
        return CONTAINER_OF(entry, struct barrier_group, entry);
    struct barrier_group *group = calloc(1, sizeof *group);
    if (group == NULL)
        return NULL;
    if (!buffer_assign(&group->name, name) ||
        !map_add(&coordinator->groups, &group->entry, buffer_bytes(&group->name))) {
        buffer_free(&group->name);
        free(group);
        return NULL;
    }
    coordinator->has_groups = true;
    return group;
}

static void drop_cut(struct barrier_group *group, size_t index)
{
    struct held_cut *held = &group->cuts[index];
    buffer_free(&held->value);
    buffer_free(&held->identities);
    memmove(held, held + 1, (--group->cut_count - index) * sizeof *held);
}

static void forget_records(struct barrier_group *group)
{
    while (group->cut_count > 0)
        drop_cut(group, group->cut_count - 1);
    buffer_free(&group->record);
    buffer_free(&group->open_start);
    group->open_epoch = 0;
}

void ledger_free_group(struct coordinator *coordinator, struct barrier_group *group)
{
    map_remove(&coordinator->groups, &group->entry);
    coordinator->has_groups = map_count(&coordinator->groups) > 0;
    pins_release(group);
    forget_records(group);
    free(group->cuts);
    buffer_free(&group->name);
    free(group);
}

int64_t ledger_last_epoch(const struct coordinator *coordinator,
                          const struct barrier_entry *barrier)
{
    struct map_entry *entry = map_find(&coordinator->groups, barrier->item.name);
    int64_t known =
        entry != NULL ? CONTAINER_OF(entry, struct barrier_group, entry)->last_epoch : 0;
    return MAX(known, barrier->epoch_floor);
}

int64_t ledger_last_complete(const struct barrier_group *group)
{
    for (size_t i = group->cut_count; i-- > 0;)
        if (cut_value_is_complete(buffer_bytes(&group->cuts[i].value)))
            return group->cuts[i].epoch;
    return 0;
}

struct partition *ledger_partition(struct coordinator *coordinator)
{
    struct partition *partition = NULL;
    const struct topic *topic =
        state_barrier_topic(catalog_read_begin(coordinator->broker->catalog));
    bool found = topic != NULL && partition_acquire(topic, 0, &partition, NULL) == HR_OK;
    catalog_read_end(coordinator->broker->catalog);
    return found ? partition : NULL;
}

/* Reading. Each of the next three returns false if memory runs out. */

static bool apply_to_cut(struct barrier_group *group, const struct barrier_key *key,
                         struct bytes value, uint64_t offset)
{
    size_t index = 0;
    while (index < group->cut_count && group->cuts[index].epoch != key->epoch)
        index++;
    if (value.data == NULL) {
        if (index < group->cut_count)
            drop_cut(group, index);
        return true;
    }
    if (!array_reserve(&group->cuts, &group->cut_capacity, index + 1, sizeof *group->cuts))
        return false;
    struct held_cut *held = &group->cuts[index];
    if (index == group->cut_count)
        group->cuts[group->cut_count++] = (struct held_cut){.epoch = key->epoch};
    if (key->kind == BARRIER_CUT)
        return buffer_assign(&held->value, value);
    held->details_offset = offset;
    return buffer_assign(&held->identities, cut_details_identities(value));
}

static bool apply(struct coordinator *coordinator, const struct record *record, uint64_t offset)
{
    struct barrier_key key;
    if (barrier_key_decode(record->key, &key, NULL) != HR_OK)
        return true;
    struct barrier_group *group = ledger_group(coordinator, key.group);
    if (group == NULL)
        return false;
    group->last_epoch = MAX(group->last_epoch, key.epoch);
    switch (key.kind) {
    case BARRIER_GROUP:
        group->last_epoch = MAX(group->last_epoch, barrier_group_last_epoch(record->value));
        return buffer_assign(&group->record, record->value);
    case BARRIER_START:
        group->last_epoch = key.epoch; /* whatever was guessed at some damage before it */
        group->open_epoch = record->value.data != NULL ? key.epoch : 0;
        return buffer_assign(&group->open_start, record->value);
    case BARRIER_CUT:
    case BARRIER_DETAILS:
        return apply_to_cut(group, &key, record->value, offset);
    default:
        return true;
    }
}

static enum hr_status read_batch(struct coordinator *coordinator, struct cursor *cursor,
                                 struct hr_error *err)
{
    struct records records;
    enum hr_status status = cursor_open_records(cursor, &records, err);
    for (struct record record; status == HR_OK && records_next(&records, &record);)
        if (!apply(coordinator, &record, cursor->batch.base_offset + record.offset_delta))
            status = error_no_memory(err);
    return records_close(&records, status, err);
}

/* What cannot be read may have begun epochs, though no more than it has offsets. */
static enum hr_status skip_epochs(struct coordinator *coordinator, uint64_t offsets,
                                  struct hr_error *err)
{
    const struct catalog_state *state = catalog_read_begin(coordinator->broker->catalog);
    bool is_whole = true;
    MAP_EACH (entry, &state->barriers.by_id) {
        const struct barrier_entry *barrier = CONTAINER_OF(entry, struct barrier_entry, item.by_id);
        struct barrier_group *group = ledger_group(coordinator, barrier->item.name);
        is_whole &= group != NULL;
        if (group != NULL) {
            group->last_epoch = MAX(group->last_epoch, barrier->epoch_floor) + (int64_t)offsets;
            group->open_epoch = 0;
        }
    }
    catalog_read_end(coordinator->broker->catalog);
    return is_whole ? HR_OK : error_no_memory(err);
}

enum hr_status ledger_read(struct coordinator *coordinator, struct hr_error *err)
{
    struct partition *partition = ledger_partition(coordinator);
    uint64_t id = partition != NULL ? partition->log_id : 0;
    if (id != coordinator->ledger_id) {
        MAP_EACH (entry, &coordinator->groups)
            forget_records(CONTAINER_OF(entry, struct barrier_group, entry));
        coordinator->ledger_id = id;
        coordinator->ledger_end = 0;
    }
    if (partition == NULL)
        return HR_OK;
    struct cursor cursor;
    enum hr_status status = cursor_open(
        &cursor, partition->log, (struct seek){SEEK_OFFSET, coordinator->ledger_end}, true, err);
    while (status == HR_OK) {
        status = cursor_next(&cursor, err);
        if (status == HR_OK)
            status = read_batch(coordinator, &cursor, err);
        if (status == HR_DAMAGED || status == HR_CANNOT_DECRYPT)
            status = skip_epochs(coordinator, cursor.next.offset - coordinator->ledger_end, err);
        if (status == HR_OK)
            coordinator->ledger_end = cursor.next.offset;
    }
    cursor_expect(&cursor, coordinator->ledger_end);
    cursor_close(&cursor);
    partition_release(partition);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

static enum hr_status read_value(struct coordinator *coordinator, uint64_t offset,
                                 struct arena *arena, struct bytes *out, struct hr_error *err)
{
    struct partition *partition = ledger_partition(coordinator);
    if (partition == NULL)
        return error_set(err, HR_CUT_NOT_FOUND, BARRIER_STATE_NAME " has been deleted");
    struct cursor cursor;
    struct records records = {0};
    enum hr_status status =
        cursor_open(&cursor, partition->log, (struct seek){SEEK_OFFSET, offset}, true, err);
    if (status == HR_OK)
        status = cursor_next(&cursor, err);
    if (status == HR_OK)
        status = cursor_open_records(&cursor, &records, err);
    *out = (struct bytes){0};
    for (struct record record; records_next(&records, &record);)
        if (cursor.batch.base_offset + record.offset_delta == offset)
            *out = arena_bytes(arena, record.value);
    status = records_close(&records, status, err);
    cursor_close(&cursor);
    partition_release(partition);
    return status;
}

enum hr_status ledger_load_cut(struct coordinator *coordinator, const struct held_cut *held,
                               bool with_consumers, struct arena *arena, struct cut *out,
                               struct hr_error *err)
{
    struct bytes details = buffer_bytes(&held->identities);
    enum hr_status status =
        cut_decode(arena_bytes(arena, buffer_bytes(&held->value)), arena, out, err);
    out->epoch = held->epoch;
    if (status == HR_OK && with_consumers)
        status = read_value(coordinator, held->details_offset, arena, &details, err);
    return status == HR_OK ? cut_decode_details(details, arena, out, err) : status;
}

/* Writing. */

void ledger_begin(struct ledger_batch *batch, struct bytes group)
{
    *batch = (struct ledger_batch){.group = group};
    kafka_builder_begin(&batch->builder, &batch->encoded);
}

void ledger_put(struct ledger_batch *batch, enum barrier_kind kind, int64_t epoch)
{
    batch->key.size = 0;
    barrier_key_encode(&(struct barrier_key){(int16_t)kind, batch->group, epoch}, &batch->key);
    batch->encoded.failed |= batch->key.failed || batch->value.failed;
    kafka_builder_add(&batch->builder,
                      &(struct record){.offset_delta = batch->builder.count,
                                       .time_ms = (int64_t)(clock_wall_us() / 1000),
                                       .key = buffer_bytes(&batch->key),
                                       .value = batch->value.size > 0 ? buffer_bytes(&batch->value)
                                                                      : (struct bytes){0}});
    batch->value.size = 0;
}

static enum hr_status append(struct log *log, struct bytes body, struct hr_error *err)
{
    size_t no_inflation = 0;
    struct kafka_draft draft = {.bytes_max = ENVELOPE_BODY_BYTES_MAX,
                                .inflation_budget = &no_inflation};
    struct buffer extensions = {0};
    struct log_append append = {.body = body, .err = err};
    enum hr_status status = kafka_draft_prepare(&draft, body, &append.envelope, err);
    if (status == HR_OK)
        status = log_prepare_body(log, &append, &extensions, err);
    if (status == HR_OK)
        status = log_append_and_wait(log, &append);
    buffer_free(&extensions);
    return status;
}

enum hr_status ledger_commit(struct coordinator *coordinator, struct ledger_batch *batch,
                             struct hr_error *err)
{
    kafka_builder_finish(&batch->builder, &(struct envelope){0}, batch->builder.count);
    enum hr_status status = batch->encoded.failed ? error_no_memory(err) : HR_OK;
    if (status == HR_OK && batch->builder.count > 0) {
        struct partition *partition = ledger_partition(coordinator);
        status = partition != NULL ? append(partition->log, buffer_bytes(&batch->encoded), err)
                                   : error_set(err, HR_TOPIC_NOT_FOUND, "it has been deleted");
        partition_release(partition);
        if (status == HR_OK)
            status = ledger_read(coordinator, err);
    }
    if (status != HR_OK)
        error_prefix(err, "write to " BARRIER_STATE_NAME);
    buffer_free(&batch->value);
    buffer_free(&batch->key);
    buffer_free(&batch->encoded);
    return status;
}
