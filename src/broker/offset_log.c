#include "broker/offset_log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "broker/offset_record.h"
#include "log/cursor.h"
#include "support/inbox.h"

#define COMPACT_BYTES_MIN (4 * MIB)

static void describe_batch(struct log_append *append, const struct buffer *records, uint32_t count)
{
    append->body = buffer_bytes(records);
    append->envelope = (struct envelope){.encoding = BODY_CONSUMER_OFFSETS,
                                         .body_size = (uint32_t)records->size,
                                         .body_checksum = checksum(records->data, records->size),
                                         .offset_span = count,
                                         .record_count = count};
}

static void after_write(struct log_append *append)
{
    struct offset_write *write = CONTAINER_OF(append, struct offset_write, append);
    struct partition *partition = write->partition;
    buffer_free(&write->record);
    pthread_mutex_lock(&partition->lock);
    struct position *position = position_find(partition, &write->key);
    if (position != NULL && position->writes > 0) { /* else its group has been deleted */
        if (append->status == HR_OK && write->version > position->written_version) {
            stored_offset_assign(&position->written, write->value);
            position->written_version = write->version;
        }
        if (--position->writes == 0) {
            stored_offset_assign(&position->stored, position->written);
            position->version = position->written_version;
        }
        if (position->writes == 0 && !position->stored.exists && write->key.bytes[0] != KEY_GROUP)
            position_remove(partition, position);
    }
    stored_offset_assign(&write->value, (struct stored_offset){0});
    pthread_mutex_unlock(&partition->lock);
    write->done(write, append->status);
}

enum hr_status offset_log_write(struct offset_log *offsets, struct offset_write *write,
                                struct partition *partition, const struct consumer_key *key,
                                struct stored_offset value)
{
    if (key_is_single(key->bytes[0]) && partition->single_count >= SINGLE_CONSUMERS_MAX &&
        position_find(partition, key) == NULL)
        return error_set(write->err, HR_TOO_MANY_OFFSETS,
                         "a partition keeps the offsets of %d single consumers at most",
                         SINGLE_CONSUMERS_MAX);
    partition_note_offsets(partition, store_generation(offsets->store));
    write->record = (struct buffer){0};
    offset_record_put(&write->record, partition->log_id, key, value);
    struct position *position = NULL;
    enum hr_status status = write->record.failed
                                ? error_no_memory(write->err)
                                : position_find_or_add(partition, key, &position, write->err);
    if (status != HR_OK) {
        buffer_free(&write->record);
        return status;
    }
    write->partition = partition;
    write->key = *key;
    write->value.note = NULL;
    stored_offset_assign(&write->value, value);
    if (position->writes++ == 0)
        stored_offset_assign(&position->written, position->stored);
    stored_offset_assign(&position->stored, value);
    write->version = position->version = ++partition->last_version;
    write->append = (struct log_append){.durable = partition->offsets_persisted,
                                        .executor = write->executor,
                                        .done = after_write,
                                        .err = write->err};
    describe_batch(&write->append, &write->record, 1);
    log_append(offsets->log, &write->append);
    return HR_OK;
}

struct awaited_append {
    struct log_append append;
    bool done;
};

static void note_done(struct log_append *append)
{
    CONTAINER_OF(append, struct awaited_append, append)->done = true;
}

/* Appends a record for each of the partition's positions, and waits. */
static enum hr_status write_snapshot(struct offset_log *offsets, struct partition *partition,
                                     uint64_t *bytes, struct hr_error *err)
{
    struct inbox inbox;
    inbox_init(&inbox);
    struct awaited_append awaited = {
        .append = {.executor = &inbox.executor, .done = note_done, .err = err}};
    struct buffer records = {0};
    pthread_mutex_lock(&partition->lock);
    offset_record_put_all(&records, partition);
    awaited.done = records.size == 0 || records.failed;
    if (!awaited.done) {
        describe_batch(&awaited.append, &records, (uint32_t)map_count(&partition->positions));
        log_append(offsets->log, &awaited.append);
    }
    pthread_mutex_unlock(&partition->lock);
    inbox_run_until(&inbox, &awaited.done);
    inbox_destroy(&inbox);
    enum hr_status status = records.failed ? error_no_memory(err) : awaited.append.status;
    *bytes += records.size > 0 ? records.size + ENVELOPE_FIXED_BYTES : 0;
    buffer_free(&records);
    return status;
}

void offset_log_compact(struct offset_log *offsets, struct catalog *catalog)
{
    struct log_state before = log_state(offsets->log);
    if (before.bytes < MAX(COMPACT_BYTES_MIN, 2 * offsets->snapshot_bytes))
        return;
    struct hr_error err;
    struct partition_list partitions = {0};
    bool listed = partition_list_add_all(&partitions, catalog_read_begin(catalog));
    catalog_read_end(catalog);
    enum hr_status status = listed ? HR_OK : error_no_memory(&err);
    uint64_t bytes = 0;
    for (size_t i = 0; status == HR_OK && i < partitions.count; i++)
        status = write_snapshot(offsets, partitions.items[i], &bytes, &err);
    partition_list_free(&partitions);
    if (status == HR_OK)
        status = log_trim(offsets->log, before.end, &err); /* which syncs the snapshot first */
    /* After a failure, wait until the log has grown again. */
    offsets->snapshot_bytes = status == HR_OK ? bytes : before.bytes * 3 / 4;
    if (status != HR_OK)
        logger_warn(offsets->logger, "consumer offsets not compacted: %s", err.message);
}

enum hr_status offset_log_open(struct offset_log *offsets, struct store *store,
                               const struct logger *logger, struct hr_error *err)
{
    struct log_config config = {
        .id = OFFSET_LOG_ID, .segment_bytes = OFFSET_SEGMENT_BYTES, .internal = true};
    *offsets =
        (struct offset_log){.store = store, .log = log_open(store, &config), .logger = logger};
    return offsets->log != NULL ? HR_OK : error_no_memory(err);
}

struct known_partition {
    uint64_t log_id;
    struct partition *partition;
    const struct topic *topic;
};

struct replay {
    const struct catalog_state *state;
    struct known_partition *partitions; /* by log id */
    size_t count;
};

static int compare_log_ids(const void *left, const void *right)
{
    uint64_t a = ((const struct known_partition *)left)->log_id;
    uint64_t b = ((const struct known_partition *)right)->log_id;
    return (a > b) - (a < b);
}

static bool list_partitions(const struct catalog_state *state, struct replay *replay)
{
    size_t count = 1;
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));)
        count += topic->partition_count;
    replay->partitions = calloc(count, sizeof *replay->partitions);
    if (replay->partitions == NULL)
        return false;
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));)
        for (uint32_t id = 0; id < topic->partition_count; id++)
            replay->partitions[replay->count++] = (struct known_partition){
                topic->partitions[id].log_id, topic->partitions[id].attachment, topic};
    qsort(replay->partitions, replay->count, sizeof *replay->partitions, compare_log_ids);
    return true;
}

static bool still_exists(const struct replay *replay, const struct topic *topic,
                         const struct consumer_key *key)
{
    struct reference group = {.id = load_u32(key->bytes + 1)};
    if (key->bytes[0] == KEY_KAFKA_GROUP)
        return state_kafka_group(replay->state, group) != NULL;
    return key->bytes[0] != KEY_GROUP || state_group(topic, group) != NULL;
}

static enum hr_status replay_record(const struct replay *replay, const struct offset_record *record,
                                    struct hr_error *err)
{
    struct known_partition wanted = {.log_id = record->log_id};
    struct stored_offset value = {.exists = record->exists, .next = record->next};
    const struct known_partition *known =
        bsearch(&wanted, replay->partitions, replay->count, sizeof wanted, compare_log_ids);
    if (known == NULL || !still_exists(replay, known->topic, &record->key))
        return HR_OK;
    if (record->has_note)
        value.note = offset_note_new(record->leader_epoch, record->metadata);
    if (record->has_note && value.note == NULL)
        return error_no_memory(err);
    struct position *position = NULL;
    enum hr_status status = position_find_or_add(known->partition, &record->key, &position, err);
    if (status == HR_OK && value.exists)
        stored_offset_assign(&position->stored, value);
    else if (status == HR_OK)
        position_remove(known->partition, position);
    stored_offset_assign(&value, (struct stored_offset){0});
    return status;
}

static enum hr_status replay_batch(const struct replay *replay, struct cursor *cursor,
                                   struct hr_error *err)
{
    if (cursor->batch.encoding == BODY_NONE) /* from a repair */
        return HR_OK;
    if (cursor->batch.encoding != BODY_CONSUMER_OFFSETS || !envelope_is_understood(&cursor->batch))
        return error_set(err, HR_UNSUPPORTED, "a batch has a newer format");
    struct bytes body = {0};
    enum hr_status status = cursor_read(cursor, 0, cursor->batch.body_size, &body, err);
    struct reader records = reader_of(body);
    for (struct offset_record record; status == HR_OK && offset_record_next(&records, &record);)
        status = replay_record(replay, &record, err);
    return records.failed ? error_set(err, HR_DAMAGED, "a record is malformed") : status;
}

static enum hr_status replay_all(struct offset_log *offsets, const struct replay *replay,
                                 struct hr_error *err)
{
    struct cursor cursor;
    enum hr_status status = cursor_open(&cursor, offsets->log, (struct seek){0}, true, err);
    while (status == HR_OK) {
        status = cursor_next(&cursor, err);
        if (status == HR_OK)
            status = replay_batch(replay, &cursor, err);
        if (status == HR_DAMAGED) {
            logger_error(offsets->logger, "a consumer may go back to an earlier offset: %s",
                         err->message);
            status = HR_OK;
        }
    }
    cursor_close(&cursor);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

static bool clamp(struct offset_log *offsets, const struct known_partition *known)
{
    struct log_state state = log_state(known->partition->log);
    bool clamped = false;
    MAP_EACH (entry, &known->partition->positions) {
        struct position *position = CONTAINER_OF(entry, struct position, entry);
        struct stored_offset *stored = &position->stored;
        if (state.offline || stored->next <= state.end)
            continue;
        stored->next = state.end;
        stored->exists =
            state.end > 0 || position->key[0] == KEY_KAFKA_GROUP; /* Iggy cannot say 0 */
        clamped = true;
    }
    if (clamped)
        logger_warn(offsets->logger,
                    "%.*s/%.*s, partition %" PRIu32 ": unsynced messages were lost, and consumers"
                    " that had read them go on at offset %" PRIu64,
                    BYTES_TEXT(known->topic->stream->item.name),
                    BYTES_TEXT(known->topic->item.name), known->partition->id, state.end);
    return clamped;
}

enum hr_status offset_log_replay(struct offset_log *offsets, const struct catalog_state *state,
                                 struct hr_error *err)
{
    struct replay replay = {.state = state};
    enum hr_status status =
        list_partitions(state, &replay) ? replay_all(offsets, &replay, err) : error_no_memory(err);
    uint64_t bytes = 0;
    for (size_t i = 0; status == HR_OK && i < replay.count; i++)
        if (clamp(offsets, &replay.partitions[i]))
            status = write_snapshot(offsets, replay.partitions[i].partition, &bytes, err);
    if (status == HR_OK && bytes > 0)
        status = log_sync(offsets->log, err);
    free(replay.partitions);
    if (status != HR_OK)
        error_prefix(err, "load the consumer offsets");
    return status;
}
