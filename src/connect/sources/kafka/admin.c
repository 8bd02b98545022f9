#include "connect/sources/kafka/admin.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/units.h"

enum { GRACE_MS = 1000, SEGMENT_UNIT = 512 };

enum hr_status kafka_admin_open(struct kafka_admin *admin,
                                const struct hr_kafka_sync_options *options, struct hr_error *err)
{
    static const char *const own[] = {"isolation.level", "read_uncommitted", NULL};
    rd_kafka_conf_t *conf = NULL;
    admin->kafka = NULL;
    enum hr_status status = kafka_access_init(&admin->access, options, err);
    if (status == HR_OK)
        status = kafka_access_configure(&admin->access, own, &conf, err);
    return status == HR_OK ? kafka_access_open(&admin->access, conf, &admin->kafka, err) : status;
}

void kafka_admin_close(struct kafka_admin *admin)
{
    kafka_access_close(admin->kafka);
    admin->kafka = NULL;
    kafka_access_free(&admin->access);
}

/* One request and its answer. */

struct question {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *answer;
};

static struct question question_begin(const struct kafka_admin *admin)
{
    struct question question = {rd_kafka_AdminOptions_new(admin->kafka, RD_KAFKA_ADMIN_OP_ANY),
                                rd_kafka_queue_new(admin->kafka), NULL};
    char cause[100];
    (void)rd_kafka_AdminOptions_set_request_timeout(question.options, admin->access.timeout_ms,
                                                    cause, sizeof cause);
    return question;
}

static enum hr_status question_await(struct kafka_admin *admin, struct question *question,
                                     struct hr_error *err)
{
    question->answer = rd_kafka_queue_poll(question->queue, admin->access.timeout_ms + GRACE_MS);
    rd_kafka_poll(admin->kafka, 0);
    if (question->answer == NULL)
        return kafka_access_error(&admin->access, RD_KAFKA_RESP_ERR__TIMED_OUT, NULL, err);
    rd_kafka_resp_err_t code = rd_kafka_event_error(question->answer);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
        return HR_OK;
    return kafka_access_error(&admin->access, code, rd_kafka_event_error_string(question->answer),
                              err);
}

static void question_end(struct question *question)
{
    if (question->answer != NULL)
        rd_kafka_event_destroy(question->answer);
    rd_kafka_queue_destroy(question->queue);
    rd_kafka_AdminOptions_destroy(question->options);
}

static enum hr_status status_of(struct kafka_admin *admin, const rd_kafka_error_t *error,
                                struct hr_error *err)
{
    if (error == NULL)
        return HR_OK;
    return kafka_access_error(&admin->access, rd_kafka_error_code(error),
                              rd_kafka_error_string(error), err);
}

/* Configs. */

static const struct {
    const char *name;
    enum topic_option option;
    uint64_t unit, least; /* to some options, 0 is no limit */
} numbers[] = {
    {"delete.retention.ms", TOPIC_TOMBSTONE_RETENTION, 1000, 0},
    {"max.compaction.lag.ms", TOPIC_COMPACTION_MAX_LAG, 1000, 1},
    {"min.compaction.lag.ms", TOPIC_COMPACTION_MIN_LAG, 1000, 0},
    {"retention.bytes", TOPIC_MAX_PARTITION_SIZE, 1, 1},
    {"retention.ms", TOPIC_EXPIRY, 1000, 1},
};

static void take_config(struct topic_options *options, const char *name, const char *text)
{
    uint64_t number = 0;
    bool is_count = units_parse_count(bytes_of_text(text), &number);
    if (strcmp(name, "cleanup.policy") == 0) {
        uint64_t policy = (strstr(text, "compact") != NULL ? CLEANUP_COMPACT : 0U) |
                          (strstr(text, "delete") != NULL ? CLEANUP_DELETE : 0U);
        topic_options_set(options, TOPIC_CLEANUP, policy);
    } else if (strcmp(name, "min.cleanable.dirty.ratio") == 0) {
        double ratio = strtod(text, NULL);
        if (ratio >= 0 && ratio <= 1)
            topic_options_set(options, TOPIC_DIRTY_PERCENT, (uint64_t)(ratio * 200 + 1) / 2);
    } else if (strcmp(name, "segment.bytes") == 0 && is_count) {
        number = MIN(MAX(number, MIB), GIB) + SEGMENT_UNIT - 1;
        topic_options_set(options, TOPIC_SEGMENT_SIZE, number / SEGMENT_UNIT * SEGMENT_UNIT);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        if (strcmp(name, numbers[i].name) != 0)
            continue;
        if (!is_count || __builtin_mul_overflow(number, numbers[i].unit, &number))
            number = TOPIC_UNLIMITED;
        topic_options_set(options, numbers[i].option, MAX(number, numbers[i].least));
    }
}

static enum hr_status take_configs(struct kafka_admin *admin, rd_kafka_event_t *answer,
                                   struct topic_options *out, struct hr_error *err)
{
    size_t count = 0;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(answer), &count);
    rd_kafka_resp_err_t code =
        count == 1 ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return kafka_access_error(&admin->access, code, NULL, err);
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resources[0], &count);
    for (size_t i = 0; i < count; i++)
        if (rd_kafka_ConfigEntry_value(entries[i]) != NULL)
            take_config(out, rd_kafka_ConfigEntry_name(entries[i]),
                        rd_kafka_ConfigEntry_value(entries[i]));
    if (topic_options_get(out, TOPIC_CLEANUP) == 0) { /* an empty policy keeps everything */
        topic_options_set(out, TOPIC_CLEANUP, CLEANUP_DELETE);
        topic_options_set(out, TOPIC_EXPIRY, TOPIC_UNLIMITED);
        topic_options_set(out, TOPIC_MAX_PARTITION_SIZE, TOPIC_UNLIMITED);
    }
    return HR_OK;
}

enum hr_status kafka_admin_topic_options(struct kafka_admin *admin, const char *topic,
                                         struct topic_options *out, struct hr_error *err)
{
    struct question question = question_begin(admin);
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_DescribeConfigs(admin->kafka, &resource, 1, question.options, question.queue);
    rd_kafka_ConfigResource_destroy(resource);
    enum hr_status status = question_await(admin, &question, err);
    if (status == HR_OK)
        status = take_configs(admin, question.answer, out, err);
    question_end(&question);
    if (status != HR_OK)
        error_prefix(err, "ask Kafka for the topic's configs");
    return status;
}

/* Groups. */

static enum hr_status take_offsets(const char *group, const rd_kafka_topic_partition_list_t *list,
                                   const struct group_query *query, struct group_offsets *out,
                                   struct hr_error *err)
{
    struct arena arena = {.any = out->texts};
    struct group_offset item = {0};
    for (int i = 0; list != NULL && i < list->cnt && !arena.failed; i++) {
        const rd_kafka_topic_partition_t *given = &list->elems[i];
        if (given->err != RD_KAFKA_RESP_ERR_NO_ERROR || given->offset < 0 || given->partition < 0 ||
            !query->wants(query->context, given->topic, (uint32_t)given->partition))
            continue;
        if (item.group == NULL)
            item.group = arena_copy(&arena, bytes_of_text(group));
        if (item.topic == NULL || strcmp(item.topic, given->topic) != 0)
            item.topic = arena_copy(&arena, bytes_of_text(given->topic));
        item.partition = (uint32_t)given->partition;
        item.offset = (uint64_t)given->offset;
        struct bytes metadata = {given->metadata, given->metadata_size};
        item.metadata = metadata.size > 0 ? arena_bytes(&arena, metadata) : (struct bytes){0};
        arena.failed |= !array_reserve(&out->items, &out->capacity, out->count + 1, sizeof item);
        if (!arena.failed)
            out->items[out->count++] = item;
    }
    out->texts = arena.any;
    return arena.failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status read_group(struct kafka_admin *admin, const char *group,
                                 const struct group_query *query, struct group_offsets *out,
                                 struct hr_error *err)
{
    struct question question = question_begin(admin);
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(group, NULL);
    rd_kafka_ListConsumerGroupOffsets(admin->kafka, &request, 1, question.options, question.queue);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    enum hr_status status = question_await(admin, &question, err);
    size_t count = 0;
    const rd_kafka_group_result_t **results =
        status == HR_OK
            ? rd_kafka_ListConsumerGroupOffsets_result_groups(
                  rd_kafka_event_ListConsumerGroupOffsets_result(question.answer), &count)
            : NULL;
    for (size_t i = 0; i < count && status == HR_OK; i++) {
        status = status_of(admin, rd_kafka_group_result_error(results[i]), err);
        if (status == HR_OK)
            status =
                take_offsets(group, rd_kafka_group_result_partitions(results[i]), query, out, err);
    }
    question_end(&question);
    if (status != HR_OK)
        error_prefix(err, "group '%.200s'", group);
    return status;
}

/* Of several errors, the first is told. */
static enum hr_status read_groups(struct kafka_admin *admin, rd_kafka_event_t *answer,
                                  const struct group_query *query, struct group_offsets *out,
                                  struct hr_error *err)
{
    const rd_kafka_ListConsumerGroups_result_t *result =
        rd_kafka_event_ListConsumerGroups_result(answer);
    size_t count = 0;
    const rd_kafka_error_t **errors = rd_kafka_ListConsumerGroups_result_errors(result, &count);
    enum hr_status status = count > 0 ? status_of(admin, errors[0], err) : HR_OK;
    const rd_kafka_ConsumerGroupListing_t **groups =
        rd_kafka_ListConsumerGroups_result_valid(result, &count);
    for (size_t i = 0; i < count; i++) {
        if (query->gives_up != NULL && query->gives_up(query->context))
            return error_set(err, HR_CANCELLED, "stopped");
        const char *group = rd_kafka_ConsumerGroupListing_group_id(groups[i]);
        if (group[0] == '\0' || (query->left_out != NULL && strcmp(group, query->left_out) == 0))
            continue;
        enum hr_status read = read_group(admin, group, query, out, status == HR_OK ? err : NULL);
        status = status == HR_OK ? read : status;
    }
    return status;
}

enum hr_status kafka_admin_group_offsets(struct kafka_admin *admin, const struct group_query *query,
                                         struct group_offsets *out, struct hr_error *err)
{
    struct question question = question_begin(admin);
    rd_kafka_ListConsumerGroups(admin->kafka, question.options, question.queue);
    enum hr_status status = question_await(admin, &question, err);
    if (status == HR_OK)
        status = read_groups(admin, question.answer, query, out, err);
    question_end(&question);
    if (status != HR_OK)
        error_prefix(err, "ask Kafka for the groups' offsets");
    return status;
}

void group_offsets_free(struct group_offsets *offsets)
{
    free(offsets->items);
    arena_free(offsets->texts);
    *offsets = (struct group_offsets){0};
}

size_t group_offsets_run(const struct group_offsets *offsets, size_t first)
{
    size_t end = first + 1;
    /* A run shares its texts. */
    while (end < offsets->count && offsets->items[end].topic == offsets->items[first].topic)
        end++;
    return end - first;
}
