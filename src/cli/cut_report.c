#include "cli/cut_report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "command/advice.h"

enum { MISSING_NAMED_MAX = 3 };

/* clang-format off */
#define CUT_FIELDS \
    {"epoch", "epoch", AS_NUMBER}, \
    {"state", "state", AS_TEXT}, \
    {"triggered", "triggered_us", AS_TIME}
#define PLACE_COLUMNS \
    {"topic", "topic", AS_TEXT}, \
    {"kafka name", "kafka_name", AS_TEXT}, \
    {"partition", "partition", AS_NUMBER}
/* clang-format on */

void cut_put_topic(struct json_object *out, const char *stream, const char *name,
                   const char *kafka_name)
{
    struct hr_ref topic = hr_by_name(name);
    put_text(out, "topic", name[0] != '\0' ? name_path(hr_by_name(stream), &topic).text : NULL);
    put_text(out, "kafka_name", kafka_name);
}

static struct json_object *append_place(struct json_object *rows,
                                        const struct hr_cut_topic_info *topic, uint32_t partition)
{
    struct json_object *row = append_object(rows);
    cut_put_topic(row, topic->stream, topic->name, topic->kafka_name);
    put_number(row, "partition", partition);
    return row;
}

/* The record names it by its Kafka name alone. */
static struct hr_cut_topic_info topic_of(const struct hr_cut_info *cut,
                                         const struct hr_cut_missing_info *missing)
{
    for (const struct hr_cut_topic_info *topic = cut->topics; topic != NULL; topic = topic->next)
        if (strcmp(topic->kafka_name, missing->kafka_name) == 0)
            return *topic;
    return (struct hr_cut_topic_info){.kafka_name = missing->kafka_name, .stream = "", .name = ""};
}

static void append_consumer(struct json_object *rows, const struct hr_cut_consumer_info *consumer)
{
    static const char *const kinds[] = {
        "unknown", [HR_CUT_CONSUMER_BY_ID] = "consumer", [HR_CUT_CONSUMER_BY_NAME] = "consumer",
        [HR_CUT_IGGY_GROUP] = "iggy_group", [HR_CUT_KAFKA_GROUP] = "kafka_group"};
    struct json_object *row = append_place(rows, consumer->topic, consumer->partition);
    bool has_id = consumer->kind == HR_CUT_CONSUMER_BY_ID || consumer->kind == HR_CUT_IGGY_GROUP;
    put_text(row, "kind", kinds[consumer->kind < ARRAY_LENGTH(kinds) ? consumer->kind : 0]);
    put_number(row, "id", has_id ? consumer->id : UINT64_MAX);
    put_text(row, "name", consumer->name[0] != '\0' ? consumer->name : NULL);
    put_number(row, "next_offset", consumer->offset);
}

static struct json_object *describe(const struct hr_cut_info *cut, bool with_consumers)
{
    struct json_object *out = document_object();
    put_text(out, "group", cut->group);
    put_number(out, "epoch", (uint64_t)cut->epoch);
    put_text(out, "state", cut->is_complete ? "complete" : "partial");
    put_number(out, "triggered_us", (uint64_t)cut->triggered_ms * MILLISECOND_US);
    put_number(out, "completed_us", (uint64_t)cut->completed_ms * MILLISECOND_US);
    struct json_object *rows = document_array();
    for (const struct hr_cut_topic_info *topic = cut->topics; topic != NULL; topic = topic->next)
        for (const struct hr_cut_partition_info *at = topic->partitions; at != NULL; at = at->next)
            put_number(append_place(rows, topic, at->id), "offset", at->offset);
    for (const struct hr_cut_missing_info *at = cut->missing; at != NULL; at = at->next) {
        struct hr_cut_topic_info topic = topic_of(cut, at);
        put(append_place(rows, &topic, at->partition), "offset", NULL);
    }
    put_number(out, "partition_count", json_object_array_length(rows));
    put_number(out, "missing_count", cut->missing_count);
    put(out, "partitions", rows);
    if (!with_consumers)
        return out;
    rows = put_array(out, "consumers");
    for (const struct hr_cut_consumer_info *at = cut->consumers; at != NULL; at = at->next)
        append_consumer(rows, at);
    return out;
}

void cut_show(const struct call *call, const struct hr_cut_info *cut)
{
    static const struct field fields[] = {{"group", "group", AS_TEXT}, CUT_FIELDS, {0}};
    static const struct field columns[] = {PLACE_COLUMNS, {"offset", "offset", AS_NUMBER}, {0}};
    show_record(call, describe(cut, false), fields, "partitions", columns);
}

/* One array of what each cut has under `key`, with the cut's epoch. Takes `cuts` over. */
static struct json_object *flatten(struct json_object *cuts, const char *key)
{
    struct json_object *all = document_array();
    for (size_t c = 0; c < json_object_array_length(cuts); c++) {
        struct json_object *cut = json_object_array_get_idx(cuts, c);
        struct json_object *rows = json_object_object_get(cut, key);
        for (size_t i = 0; i < json_object_array_length(rows); i++) {
            struct json_object *row = json_object_get(json_object_array_get_idx(rows, i));
            put(row, "epoch", json_object_get(json_object_object_get(cut, "epoch")));
            append(all, row);
        }
    }
    json_object_put(cuts);
    return all;
}

void cuts_show(const struct call *call, const struct hr_cut_info *cuts, enum cuts_view view)
{
    /* clang-format off */
    static const struct field brief[] = {
        CUT_FIELDS, {"partitions", "partition_count", AS_NUMBER},
        {"missing", "missing_count", AS_NUMBER}, {0}};
    static const struct field by_partition[] = {
        {"epoch", "epoch", AS_NUMBER}, PLACE_COLUMNS,
        {"offset", "offset", AS_NUMBER}, {0}};
    static const struct field by_consumer[] = {
        {"epoch", "epoch", AS_NUMBER}, PLACE_COLUMNS,
        {"kind", "kind", AS_TEXT}, {"id", "id", AS_NUMBER}, {"name", "name", AS_TEXT},
        {"next", "next_offset", AS_NUMBER}, {0}};
    /* clang-format on */
    struct json_object *rows = document_array();
    for (const struct hr_cut_info *cut = cuts; cut != NULL; cut = cut->next)
        append(rows, describe(cut, view == CUTS_BY_CONSUMER));
    if (call->json || view == CUTS_BRIEFLY)
        show_table(call, rows, brief);
    else if (view == CUTS_BY_PARTITION)
        show_table(call, flatten(rows, "partitions"), by_partition);
    else
        show_table(call, flatten(rows, "consumers"), by_consumer);
}

enum hr_status cut_check_complete(const struct hr_cut_info *cut, struct hr_error *err)
{
    if (cut->is_complete)
        return HR_OK;
    char named[MISSING_NAMED_MAX * 100] = "";
    uint32_t count = 0;
    bool is_deleted = false;
    for (const struct hr_cut_missing_info *at = cut->missing; at != NULL; at = at->next) {
        struct hr_cut_topic_info topic = topic_of(cut, at);
        struct hr_ref name = hr_by_name(topic.name);
        is_deleted |= topic.name[0] == '\0';
        size_t used = strlen(named);
        if (count++ < MISSING_NAMED_MAX)
            (void)snprintf(named + used, sizeof named - used, "%spartition %" PRIu32 " of %.48s",
                           used > 0 ? ", " : "", at->partition,
                           topic.name[0] != '\0' ? name_path(hr_by_name(topic.stream), &name).text
                                                 : at->kafka_name);
    }
    size_t used = strlen(named);
    if (count > MISSING_NAMED_MAX)
        (void)snprintf(named + used, sizeof named - used, " and %" PRIu32 " more",
                       count - MISSING_NAMED_MAX);
    error_format(err, HR_IO, "cut %" PRId64 " is partial, as it lacks %s", cut->epoch, named);
    advice_add(err, "%s",
               is_deleted ? "a topic has been deleted, so use `headrace barrier define` again"
                          : "the server's log says why; mend that and trigger again");
    return HR_IO;
}
