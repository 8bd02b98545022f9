/* One split of a source: its claim, and what it gathers for its next append. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/clock.h"
#include "connect/feed.h"
#include "connect/transforms.h"
#include "record/gateway.h"

#define LOAD_BYTES_MAX (512 * KIB)
#define LOADED_BYTES_MAX (8 * MIB) /* of all splits together */

enum { SOURCE_NAME_BYTES_MAX = 255 };

/* Opening. */

static enum hr_status has_position(const struct split *split, uint32_t partition, bool *out,
                                   struct hr_error *err)
{
    const struct hr_checkpoint_info *info = NULL;
    enum hr_status status =
        hr_checkpoint_get(split->feed->connector->client, topic_ref(split->topic), partition,
                          split->source, &info, err);
    *out = status == HR_OK && info->position != NULL;
    hr_info_free(info);
    return status;
}

/* If the topic has grown since, the position lies where a smaller count of partitions led. */
static enum hr_status choose_partition(struct split *split, const struct split_spec *spec,
                                       struct hr_error *err)
{
    const struct hr_topic_extents_info *extents = NULL;
    enum hr_status status =
        topic_prepare(split->feed->connector, split->topic, spec->partitions, &extents, err);
    if (status != HR_OK)
        return status;
    uint32_t count = (uint32_t)MIN(extents->partition_count, (uint64_t)spec->partition + 1);
    split->partition = spec->partition % count;
    for (bool found = false; status == HR_OK && !found && count > 0; count--) {
        uint32_t partition = spec->partition % count;
        if (extents->partitions[partition] == NULL ||
            extents->partitions[partition]->end_offset > 0)
            status = has_position(split, partition, &found, err);
        if (found)
            split->partition = partition;
    }
    hr_info_free(extents);
    return status;
}

/* The result is the start of an arena. NULL if out of memory. */
static struct split *describe(struct connector *connector, const struct split_spec *spec)
{
    struct arena arena = {0};
    struct split *split = arena_allocate(&arena, sizeof *split);
    if (split == NULL)
        return NULL;
    *split = (struct split){.feed = connector->feed,
                            .context = spec->context,
                            .topic = connector->config->topic,
                            .name = arena_copy(&arena, bytes_of_text(spec->name)),
                            .source = SPLIT_COPY_SOURCE,
                            .partition = spec->partition,
                            .is_copy = spec->copy_topic != NULL,
                            .peer = spec->peer,
                            .incarnation = spec->incarnation,
                            .references = 1};
    list_init(&split->failed_link);
    if (spec->copy_topic != NULL) {
        split->topic.stream = arena_copy(&arena, bytes_of_text(spec->copy_stream));
        split->topic.topic = arena_copy(&arena, bytes_of_text(spec->copy_topic));
    } else {
        char source[SOURCE_NAME_BYTES_MAX + 1];
        const char *owner = connector_name(connector);
        if (snprintf(source, sizeof source, "%s/%s", owner, spec->name) > SOURCE_NAME_BYTES_MAX)
            (void)snprintf(source, sizeof source, "%s:%016" PRIx64, owner,
                           checksum(spec->name, strlen(spec->name)));
        split->source = arena_copy(&arena, bytes_of_text(source));
    }
    if (arena.failed)
        arena_free(split);
    return arena.failed ? NULL : split;
}

enum hr_status split_open(struct connector *connector, const struct split_spec *spec,
                          struct split **out, struct hr_error *err)
{
    struct split *split = describe(connector, spec);
    if (split == NULL)
        return error_no_memory(err);
    enum hr_status status = split->is_copy ? HR_OK : choose_partition(split, spec, err);
    struct hr_claim_options claim = {
        .source = split->source, .partition = split->partition, .peer = split->peer};
    const struct hr_checkpoint_info *info = NULL;
    if (status == HR_OK)
        status = topic_claim(connector, split->topic, claim, &info, err);
    if (status == HR_OK) {
        split->ticket = info->ticket;
        split->opened_end = split->end = info->end_offset;
        if (!buffer_assign(&split->position, (struct bytes){info->position, info->position_size}))
            status = error_no_memory(err);
        hr_info_free(info);
    }
    if (status != HR_OK) {
        arena_free(split);
        return status;
    }
    list_append(&split->feed->splits, &split->link);
    split->feed->split_count++;
    *out = split;
    return HR_OK;
}

void split_release(struct split *split)
{
    if (--split->references > 0)
        return;
    free(split->failure);
    buffer_free(&split->position);
    arena_free(split);
}

void split_close(struct split *split)
{
    if (split == NULL)
        return;
    struct feed *feed = split->feed;
    split_set_lag(split, 0);
    feed->split_count--;
    list_remove(&split->link);
    if (split->is_loaded)
        list_remove(&split->loaded_link);
    feed->loaded_bytes -= split->load.bytes;
    load_free(&split->load);
    pthread_mutex_lock(&feed->lock);
    split->is_closed = true;
    list_remove(&split->failed_link);
    split_release(split);
    pthread_mutex_unlock(&feed->lock);
}

void *split_context(const struct split *split)
{
    return split->context;
}

struct bytes split_position(const struct split *split)
{
    return buffer_bytes(&split->position);
}

uint64_t split_opened_end(const struct split *split)
{
    return split->opened_end;
}

void split_set_lag(struct split *split, uint64_t lag)
{
    split->feed->lag += lag - split->lag;
    split->lag = lag;
}

/* Loading. */

static void make_room(struct split *split, size_t size)
{
    if (split->load.count > 0 && split->load.bytes + size > LOAD_BYTES_MAX)
        feed_send(split);
    if (split->feed->loaded_bytes + size > LOADED_BYTES_MAX)
        feed_send_all(split->feed);
}

/* A lack of memory shows when it is sent. */
static void reach(struct split *split, struct bytes position, size_t added_bytes)
{
    split->position.size = 0;
    buffer_put(&split->position, position.data, position.size);
    split->load.bytes += added_bytes;
    split->feed->loaded_bytes += added_bytes;
    if (!split->is_loaded)
        list_append(&split->feed->loaded, &split->loaded_link);
    split->is_loaded = true;
}

/* The offsets of a Kafka batch lie within 2^31 of its first. */
static void extend_copy(struct split *split, uint64_t end)
{
    if (split->load.count > 0 && end - split->load.base_offset > INT32_MAX)
        feed_send(split);
    split->end = end;
}

enum hr_status split_advance(struct split *split, struct bytes position, uint64_t end_offset,
                             struct hr_error *err)
{
    if (split->is_copy ? end_offset <= split->end : bytes_equal(position, split_position(split)))
        return HR_OK;
    if (split->is_copy)
        extend_copy(split, end_offset);
    reach(split, position, 0);
    return split->position.failed ? error_no_memory(err) : HR_OK;
}

void split_retire(struct split *split)
{
    feed_send(split);
    reach(split, (struct bytes){0}, 0);
    feed_send(split);
}

/* The result lasts until the next call. A tombstone stays one. */
static enum hr_status transform(const struct split *split, struct bytes *payload,
                                struct hr_error *err)
{
    struct transforms *transforms = split->feed->connector->config->transforms;
    struct buffer *scratch = &split->feed->scratch;
    if (transforms == NULL || (split->is_copy && payload->data == NULL))
        return HR_OK;
    scratch->size = 0;
    enum hr_status status = transforms_apply(transforms, *payload, scratch, err);
    *payload = buffer_bytes(scratch);
    return status == HR_OK && scratch->failed ? error_no_memory(err) : status;
}

/* `err` comes with the reason. */
static enum hr_status pass_over(struct split *split, struct dead_letter *letter,
                                struct bytes position, struct hr_error *err)
{
    struct connector *connector = split->feed->connector;
    const struct hr_topic_extents_info *extents = NULL;
    enum hr_status status =
        hr_topic_extents(connector->client, topic_ref(split->topic), &extents, err);
    if (status != HR_OK)
        return status;
    if (split->partition < extents->partition_count &&
        extents->partitions[split->partition] != NULL)
        letter->identity = extents->partitions[split->partition]->identity;
    letter->identity ^= split->incarnation;
    hr_info_free(extents);
    letter->origin = split->name;
    letter->peer = split->peer;
    letter->follows_all_below = true;
    status = dead_letter_post(connector, letter, err);
    return status == HR_OK ? split_advance(split, position, letter->offset + 1, err) : status;
}

static enum hr_status add_message(struct split *split, const struct hr_message *message,
                                  uint64_t time_us, struct hr_error *err)
{
    enum hr_status status =
        split->load.batch == NULL ? hr_batch_create(&split->load.batch, err) : HR_OK;
    return status == HR_OK ? hr_batch_add_at(split->load.batch, message, time_us, err) : status;
}

enum hr_status split_put(struct split *split, const struct source_message *message,
                         struct bytes position, struct hr_error *err)
{
    struct hr_message stored = message->message;
    struct bytes payload = {stored.payload, stored.payload_size};
    enum hr_status status = transform(split, &payload, err);
    stored.struct_size = sizeof stored;
    stored.payload = payload.data;
    stored.payload_size = payload.size;
    size_t size = IGGY_MESSAGE_HEADER_BYTES + payload.size;
    for (size_t i = 0; i < stored.header_count; i++)
        size += stored.headers[i].key.size + stored.headers[i].value.size;
    uint64_t time_us = message->time_us != 0 ? message->time_us : clock_wall_us();
    if (status == HR_OK) {
        make_room(split, size);
        status = add_message(split, &stored, time_us, err);
    }
    if (status == HR_INVALID_TIME) {
        feed_send(split);
        status = add_message(split, &stored, time_us, err);
    }
    if (status == HR_OK) {
        split->load.count++;
        reach(split, position, size);
    }
    if (status == HR_OK || status == HR_NO_MEMORY)
        return status;
    struct dead_letter letter = {.message = message->message, .offset = message->offset};
    return pass_over(split, &letter, position, err);
}

/* The letter is the message that an Iggy client would get for the record. */
static enum hr_status pass_over_record(struct split *split, const struct record *record,
                                       uint64_t offset, struct bytes position, struct hr_error *err)
{
    struct buffer frame = {0};
    gateway_put(&frame, record, (struct u128){0}, 0);
    struct reader frames = reader_of(buffer_bytes(&frame));
    struct iggy_message message;
    enum hr_status status = HR_OK;
    if (frame.failed || !iggy_message_next(&frames, &message))
        status = error_no_memory(err);
    else
        status = pass_over(
            split,
            &(struct dead_letter){
                .message = {.payload = message.payload.data, .payload_size = message.payload.size},
                .more_headers = {message.headers.data, message.headers.size},
                .offset = offset},
            position, err);
    buffer_free(&frame);
    return status;
}

enum hr_status split_put_record(struct split *split, const struct record *record, uint64_t offset,
                                struct bytes position, struct hr_error *err)
{
    if (offset < split->end)
        return error_set(err, HR_INVALID_OFFSET, "%s: offset %" PRIu64 " has been copied already",
                         split->name, offset);
    struct record stored = *record;
    enum hr_status status = transform(split, &stored.value, err);
    size_t size = stored.key.size + stored.value.size + stored.headers.encoded.left;
    if (status == HR_OK && size > KAFKA_BATCH_BYTES_MAX - KIB)
        status = error_set(err, HR_INVALID_RECORD, "the record is larger than a batch's 32 MiB");
    if (status != HR_OK)
        return status == HR_INVALID_RECORD ? pass_over_record(split, record, offset, position, err)
                                           : status;
    make_room(split, size);
    extend_copy(split, offset + 1);
    struct load *load = &split->load;
    size_t size_before = load->records.size;
    if (load->count++ == 0) {
        load->base_offset = offset;
        kafka_builder_begin(&split->builder, &load->records);
    }
    stored.offset_delta = (uint32_t)(offset - load->base_offset);
    kafka_builder_add(&split->builder, &stored);
    reach(split, position, load->records.size - size_before);
    return HR_OK;
}
