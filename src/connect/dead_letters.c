/* The dead-letter topic. It is written like a source's, with the offset of each origin's last
 * letter as the position. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "connect/worker.h"

#define HEADER_PREFIX "dead_letter."

enum { VALUE_BYTES_MAX = 255, POSITION_BYTES = 16 };

struct headers {
    struct hr_pair *pairs;
    size_t count, capacity;
    bool failed;
};

static void add(struct headers *headers, struct hr_pair pair)
{
    headers->failed |=
        !array_reserve(&headers->pairs, &headers->capacity, headers->count + 1, sizeof pair);
    if (!headers->failed)
        headers->pairs[headers->count++] = pair;
}

/* Those of an earlier death would be taken for this one's. */
static void keep(struct headers *headers, struct hr_pair pair)
{
    if (pair.key.size < strlen(HEADER_PREFIX) ||
        memcmp(pair.key.data, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0)
        add(headers, pair);
}

static enum hr_status fill(struct hr_batch *batch, const struct connector *connector,
                           const struct dead_letter *letter, const char *reason,
                           struct hr_error *err)
{
    struct headers headers = {0};
    for (size_t i = 0; i < letter->message.header_count; i++)
        keep(&headers, letter->message.headers[i]);
    struct hr_pairs more = letter->more_headers;
    for (struct hr_pair pair; hr_pairs_next(&more, &pair);)
        keep(&headers, pair);

    char why[VALUE_BYTES_MAX + 1];
    char origin[VALUE_BYTES_MAX + 1];
    char offset[24];
    text_escape(why, sizeof why, bytes_of_text(reason[0] != '\0' ? reason : "refused"));
    text_escape(origin, sizeof origin, bytes_of_text(letter->origin));
    (void)snprintf(offset, sizeof offset, "%" PRIu64, letter->offset);
    add(&headers, (struct hr_pair){hr_text(HEADER_PREFIX "reason"), hr_text(why)});
    add(&headers,
        (struct hr_pair){hr_text(HEADER_PREFIX "connector"), hr_text(connector_name(connector))});
    add(&headers, (struct hr_pair){hr_text(HEADER_PREFIX "origin"), hr_text(origin)});
    add(&headers, (struct hr_pair){hr_text(HEADER_PREFIX "offset"), hr_text(offset)});

    struct hr_message message = letter->message;
    message.struct_size = sizeof message;
    message.headers = headers.pairs;
    message.header_count = headers.count;
    enum hr_status status =
        headers.failed ? error_no_memory(err) : hr_batch_add(batch, &message, err);
    free(headers.pairs);
    if (status == HR_OK || status == HR_NO_MEMORY)
        return status;
    error_prefix(err, "%s; and it cannot be a dead letter", reason);
    return err->status = HR_INVALID_RECORD;
}

static bool is_posted(const struct dead_letter *letter, const struct hr_checkpoint_info *last)
{
    const uint8_t *position = last->position;
    if (last->position_size != POSITION_BYTES || load_u64(position) != letter->identity)
        return false;
    uint64_t offset = load_u64(position + sizeof letter->identity);
    return letter->offset == offset || (letter->offset < offset && letter->follows_all_below);
}

static enum hr_status post(struct connector *connector, const struct dead_letter *letter,
                           struct hr_batch *batch, struct hr_error *err)
{
    struct connector_topic topic = connector->config->dead_letter;
    char source[VALUE_BYTES_MAX + 1];
    (void)snprintf(source, sizeof source, "%s:dead:%016" PRIx64, connector_name(connector),
                   checksum(letter->origin, strlen(letter->origin)));
    const struct hr_topic_extents_info *extents = NULL;
    const struct hr_checkpoint_info *last = NULL;
    enum hr_status status = topic_prepare(connector, topic, 1, &extents, err);
    hr_info_free(extents);
    if (status == HR_OK)
        status = topic_claim(connector, topic,
                             (struct hr_claim_options){.source = source, .peer = letter->peer},
                             &last, err);
    if (status != HR_OK)
        return status;
    if (is_posted(letter, last)) { /* but perhaps not synced */
        hr_info_free(last);
        return hr_partition_sync(connector->client, topic_ref(topic), 0, err);
    }
    uint8_t position[POSITION_BYTES];
    store_u64(position, letter->identity);
    store_u64(position + sizeof letter->identity, letter->offset);
    status = hr_append(connector->client, topic_ref(topic),
                       &(struct hr_append_options){.struct_size = sizeof(struct hr_append_options),
                                                   .source = source,
                                                   .ticket = last->ticket,
                                                   .position = position,
                                                   .position_size = sizeof position,
                                                   .durable = true,
                                                   .batch = batch},
                       err);
    hr_info_free(last);
    if (status == HR_OK)
        connector_count_dead_letter(connector);
    return status;
}

enum hr_status dead_letter_post(struct connector *connector, const struct dead_letter *letter,
                                struct hr_error *err)
{
    struct hr_error reason = *err;
    struct hr_batch *batch = NULL;
    enum hr_status status =
        connector->config->dead_letter.topic != NULL
            ? hr_batch_create(&batch, err)
            : error_set(err, HR_INVALID_RECORD, "%.380s; set dead_letter to go on past it",
                        reason.message);
    if (status == HR_OK)
        status = fill(batch, connector, letter, reason.message, err);
    if (status == HR_OK)
        status = post(connector, letter, batch, err);
    hr_batch_free(batch);
    if (status != HR_OK)
        error_prefix(err, "%s, offset %" PRIu64, letter->origin, letter->offset);
    else if (logger_limit_allows(&connector->dead_letter_lines))
        connector_log(connector, LOGGER_WARN, "%s, offset %" PRIu64 " is a dead letter: %s",
                      letter->origin, letter->offset, reason.message);
    return status;
}
