#include "broker/partition.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "broker/offset_record.h"

struct consumer_key consumer_key_of_id(enum consumer_key_kind kind, uint32_t id)
{
    struct consumer_key key = {.size = 1 + sizeof id, .bytes = {(uint8_t)kind}};
    store_u32(key.bytes + 1, id);
    return key;
}

struct consumer_key consumer_key_of_single(struct reference consumer)
{
    if (!reference_is_name(consumer))
        return consumer_key_of_id(KEY_CONSUMER_ID, consumer.id);
    size_t size = MIN(consumer.name.size, (size_t)NAME_BYTES_MAX);
    struct consumer_key key = {.size = (uint16_t)(1 + size), .bytes = {KEY_CONSUMER_NAME}};
    memcpy(key.bytes + 1, consumer.name.data, size);
    return key;
}

struct consumer_key consumer_key_of_group(uint32_t group_id)
{
    return consumer_key_of_id(KEY_GROUP, group_id);
}

struct offset_note *offset_note_new(int32_t leader_epoch, struct bytes metadata)
{
    struct offset_note *note = malloc(sizeof *note + metadata.size);
    if (note != NULL)
        *note = (struct offset_note){1, leader_epoch, metadata.size};
    if (note != NULL && metadata.size > 0)
        memcpy(note->metadata, metadata.data, metadata.size);
    return note;
}

void stored_offset_assign(struct stored_offset *to, struct stored_offset value)
{
    if (value.note != NULL)
        value.note->references++;
    if (to->note != NULL && --to->note->references == 0)
        free(to->note);
    *to = value;
}

struct partition *partition_new(struct store *store, const struct keyring *keyring,
                                const struct topic *topic, uint32_t id, bool recover)
{
    const struct topic_options *options = &topic->options;
    struct secret_key key;
    struct log_config config = {
        .key = topic->stream->wraps.count > 0 ? &key : NULL,
        .id = topic->partitions[id].log_id,
        .segment_bytes = (uint32_t)topic_options_get(options, TOPIC_SEGMENT_SIZE),
        .persisted = topic_options_get(options, TOPIC_DURABILITY) == DURABILITY_PERSISTED,
        .preallocate = topic_options_get(options, TOPIC_PREALLOCATE),
        /* On a full disk, only a new cut moves the pins that keep retention from making room. */
        .internal = topic_is_barrier_state(topic),
    };
    struct partition *partition = calloc(1, sizeof *partition);
    if (partition == NULL)
        return NULL;
    /* The key is known to open, so only memory can be lacking. */
    if (config.key == NULL || keyring_unwrap(keyring, topic->stream, &key, NULL) == HR_OK)
        partition->log = recover ? log_open(store, &config) : log_create(store, &config);
    secret_key_wipe(&key);
    if (partition->log == NULL) {
        free(partition);
        return NULL;
    }
    atomic_init(&partition->references, 1);
    partition->stream_id = topic->stream->item.id;
    partition->topic_id = topic->item.id;
    partition->id = id;
    partition->log_id = config.id;
    partition->offsets_persisted =
        topic_options_get(options, TOPIC_OFFSET_DURABILITY) == DURABILITY_PERSISTED;
    pthread_mutex_init(&partition->lock, NULL);
    return partition;
}

enum hr_status partition_acquire(const struct topic *topic, uint32_t id, struct partition **out,
                                 struct hr_error *err)
{
    if (id >= topic->partition_count)
        return error_set(err, HR_PARTITION_NOT_FOUND, "topic '%.*s' has no partition %" PRIu32,
                         BYTES_TEXT(topic->item.name), id);
    struct partition *partition = topic->partitions[id].attachment;
    if (partition == NULL)
        return error_set(err, HR_NO_MEMORY, "memory ran out when this partition was created");
    atomic_fetch_add(&partition->references, 1);
    *out = partition;
    return HR_OK;
}

enum hr_status partition_check_incarnation(const struct partition *partition, uint64_t incarnation,
                                           struct hr_error *err)
{
    if (incarnation == 0 || incarnation == partition->log_id)
        return HR_OK;
    return error_set(err, HR_PARTITION_REPLACED,
                     "partition %" PRIu32 " has been purged or created again", partition->id);
}

void partition_release(struct partition *partition)
{
    if (partition == NULL || atomic_fetch_sub(&partition->references, 1) > 1)
        return;
    for (struct map_entry *entry; (entry = map_first(&partition->positions)) != NULL;)
        position_remove(partition, CONTAINER_OF(entry, struct position, entry));
    receipts_free(&partition->receipts);
    log_release(partition->log);
    pthread_mutex_destroy(&partition->lock);
    free(partition);
}

uint64_t partition_lowest_offset(struct partition *partition)
{
    uint64_t lowest = UINT64_MAX;
    pthread_mutex_lock(&partition->lock);
    MAP_EACH (entry, &partition->positions) {
        struct stored_offset stored = CONTAINER_OF(entry, struct position, entry)->stored;
        lowest = stored.exists ? MIN(lowest, stored.next) : lowest;
    }
    pthread_mutex_unlock(&partition->lock);
    return lowest;
}

struct position *position_find(const struct partition *partition, const struct consumer_key *key)
{
    struct map_entry *entry =
        map_find(&partition->positions, (struct bytes){key->bytes, key->size});
    return entry != NULL ? CONTAINER_OF(entry, struct position, entry) : NULL;
}

enum hr_status position_find_or_add(struct partition *partition, const struct consumer_key *key,
                                    struct position **out, struct hr_error *err)
{
    *out = position_find(partition, key);
    if (*out != NULL)
        return HR_OK;
    struct position *position = calloc(1, sizeof *position + key->size);
    if (position == NULL)
        return error_no_memory(err);
    position->key_size = key->size;
    memcpy(position->key, key->bytes, key->size);
    if (!map_add(&partition->positions, &position->entry,
                 (struct bytes){position->key, key->size})) {
        free(position);
        return error_no_memory(err);
    }
    partition->single_count += key_is_single(key->bytes[0]);
    *out = position;
    return HR_OK;
}

void position_remove(struct partition *partition, struct position *position)
{
    partition->single_count -= key_is_single(position->key[0]);
    stored_offset_assign(&position->stored, (struct stored_offset){0});
    stored_offset_assign(&position->written, (struct stored_offset){0});
    map_remove(&partition->positions, &position->entry);
    free(position);
}

struct consumer_key position_key(const struct position *position)
{
    struct consumer_key key = {.size = position->key_size};
    memcpy(key.bytes, position->key, key.size);
    return key;
}

void partition_note_offsets(struct partition *partition, uint64_t generation)
{
    struct offsets_note *note = partition->offsets_note;
    if (note == NULL || generation < note->generation)
        return;
    offset_record_put_all(&note->records, partition);
    note->count = map_count(&partition->positions);
    partition->offsets_note = NULL;
}

bool partition_list_add(struct partition_list *list, const struct topic *topic)
{
    if (!array_reserve(&list->items, &list->capacity, list->count + topic->partition_count,
                       sizeof(struct partition *)))
        return false;
    for (uint32_t id = 0; id < topic->partition_count; id++)
        list->count += partition_acquire(topic, id, &list->items[list->count], NULL) == HR_OK;
    return true;
}

bool partition_list_add_all(struct partition_list *list, const struct catalog_state *state)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));)
        if (!partition_list_add(list, topic))
            return false;
    return true;
}

void partition_list_free(struct partition_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        partition_release(list->items[i]);
    free(list->items);
    *list = (struct partition_list){0};
}
