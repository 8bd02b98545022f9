/* `headrace barrier`. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/cut_report.h"
#include "cli/kafka_name.h"
#include "command/advice.h"

struct barrier_flags {
    struct settings_list topics;
    uint64_t interval_us, retained_cuts, from_epoch;
    bool pins, shows_offsets, shows_consumers;
};

#define FIELD(name) offsetof(struct barrier_flags, name)

/* clang-format off */
static const struct setting define_flags[] = {
    {"topic", FIELD(topics), .type = SETTING_LIST, .letter = 't', .value_name = "STREAM/TOPIC",
     SYNONYMS("topics"), .help = "A topic that the cuts cover."},
    {"interval", FIELD(interval_us), .type = SETTING_DURATION, .optional = true, .min = SECOND_US,
     .max = SECOND_US * 86400 * 365, SYNONYMS("every"),
     .help = "Take a cut this often. By default only `trigger` takes one."},
    {"retained_cuts", FIELD(retained_cuts), "100", .type = SETTING_COUNT, .min = 1, .max = 100,
     SYNONYMS("keep", "retain"), .help = "How many of the newest cuts to keep."},
    {"pin", FIELD(pins), .type = SETTING_BOOL,
     .help = "Keep retention and compaction from removing what the retained cuts need."},
};

static const struct setting list_flags[] = {
    {"from_epoch", FIELD(from_epoch), .type = SETTING_COUNT, .max = INT64_MAX,
     SYNONYMS("from", "since", "epoch"), .help = "Leave out the cuts before this one."},
    {"offsets", FIELD(shows_offsets), .type = SETTING_BOOL,
     .help = "Show a line for each partition of each cut."},
    {"consumers", FIELD(shows_consumers), .type = SETTING_BOOL,
     .help = "Show the offsets that consumers and groups had stored at each cut."},
};

#define BARRIER_FIELDS \
    {"name", "name", AS_TEXT}, \
    {"interval", "interval_us", AS_INTERVAL}, \
    {"retains", "retained_cuts", AS_NUMBER}, \
    {"pins", "pin", AS_TEXT}, \
    {"cuts", "cut_count", AS_NUMBER}, \
    {"last epoch", "last_epoch", AS_NUMBER}, \
    {"last complete", "last_complete_epoch", AS_NUMBER}
/* clang-format on */

/* Makes the operand the barrier group that errors are about. NULL if it was left out. */
static const char *group_of(struct call *call)
{
    call->barrier = name_is_given(&call->item) ? call->item.text : NULL;
    return call->barrier;
}

static uint64_t none_for_zero(uint64_t number)
{
    return number != 0 ? number : UINT64_MAX;
}

static struct json_object *describe_one(const struct hr_barrier_info *barrier)
{
    struct json_object *out = document_object();
    put_text(out, "name", barrier->name);
    put_number(out, "interval_us", none_for_zero(barrier->interval_us));
    put_number(out, "retained_cuts", barrier->retained_cuts);
    put_bool(out, "pin", barrier->pin);
    put_number(out, "cut_count", barrier->cut_count);
    put_number(out, "last_epoch", none_for_zero((uint64_t)barrier->last_epoch));
    put_number(out, "last_complete_epoch", none_for_zero((uint64_t)barrier->last_complete_epoch));
    put_number(out, "topic_count", barrier->topic_count);
    struct json_object *topics = put_array(out, "topics");
    for (const struct hr_barrier_topic_info *at = barrier->topics; at != NULL; at = at->next)
        cut_put_topic(append_object(topics), at->stream, at->name, at->kafka_name);
    return out;
}

static enum hr_status describe(struct call *call, struct hr_error *err)
{
    static const struct field fields[] = {BARRIER_FIELDS, {0}};
    static const struct field columns[] = {
        BARRIER_FIELDS, {"topics", "topic_count", AS_NUMBER}, {0}};
    static const struct field topic_columns[] = {
        {"topic", "topic", AS_TEXT}, {"kafka name", "kafka_name", AS_TEXT}, {0}};
    const struct hr_barrier_info *barriers = NULL;
    enum hr_status status = hr_barrier_describe(call->client, group_of(call), &barriers, err);
    if (status != HR_OK)
        return status;
    if (name_is_given(&call->item)) {
        show_record(call, describe_one(barriers), fields, "topics", topic_columns);
    } else {
        struct json_object *rows = document_array();
        for (const struct hr_barrier_info *at = barriers; at != NULL; at = at->next)
            append(rows, describe_one(at));
        show_table(call, rows, columns);
    }
    hr_info_free(barriers);
    return HR_OK;
}

/* Defining. */

static enum hr_status parse_topic(const char *word, struct name *stream, struct name *topic,
                                  struct hr_error *err)
{
    enum hr_status status = name_parse_path(word, stream, topic, err);
    if (status == HR_OK && !name_is_given(topic))
        status =
            error_set(err, HR_INVALID_ARGUMENT, "expected STREAM/TOPIC, such as %s/events", word);
    if (status != HR_OK)
        error_prefix(err, "--topic");
    return status;
}

/* One --topic may be followed by several, and those after the first arrive as operands. */
static size_t count_topics(const struct call *call)
{
    size_t count = ((const struct barrier_flags *)call->flags)->topics.count;
    for (const char **word = call->operands + 1; *word != NULL; word++)
        count++;
    return count;
}

static const char *topic_word(const struct call *call, size_t index)
{
    const struct settings_list *flagged = &((const struct barrier_flags *)call->flags)->topics;
    return index < flagged->count ? flagged->items[index]
                                  : call->operands[1 + index - flagged->count];
}

static enum hr_status check_define(struct call *call, struct hr_error *err)
{
    if (strchr(call->item.text, ':') != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a barrier group's name has no colon, which ends it in cut:GROUP:EPOCH");
    if (count_topics(call) == 0)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "name its topics, as in --topic shop/orders --topic shop/payments");
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count_topics(call); i++)
        status = parse_topic(topic_word(call, i), &call->stream, &call->topic, err);
    return status;
}

/* Finds the topic that a refusal is about, which the call then names. */
static void blame_topic(struct call *call, struct hr_error *err)
{
    bool is_missing = err->status == HR_STREAM_NOT_FOUND || err->status == HR_TOPIC_NOT_FOUND;
    bool is_found = !is_missing && err->status != HR_INVALID_BARRIER;
    for (size_t i = 0; !is_found && i < count_topics(call); i++) {
        const struct hr_topic_info *topic = NULL;
        enum hr_status status = parse_topic(topic_word(call, i), &call->stream, &call->topic, NULL);
        if (status == HR_OK)
            status = hr_topic_get(call->client, call_topic(call), &topic, NULL);
        is_found = is_missing ? status != HR_OK
                              : status == HR_OK && kafka_name_explain_lack(call, topic, err);
        hr_info_free(topic);
    }
}

static enum hr_status define(struct call *call, struct hr_error *err)
{
    const struct barrier_flags *flags = call->flags;
    size_t count = count_topics(call);
    struct name *names = document_checked(calloc(2 * count, sizeof *names));
    struct hr_topic_ref *topics = document_checked(calloc(count, sizeof *topics));
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        status = parse_topic(topic_word(call, i), &names[2 * i], &names[2 * i + 1], err);
        topics[i] = (struct hr_topic_ref){name_ref(&names[2 * i]), name_ref(&names[2 * i + 1])};
    }
    struct hr_barrier_options options = {
        .struct_size = sizeof options,
        .pin = flags->pins,
        .retained_cuts = (uint32_t)flags->retained_cuts,
        .interval_us = flags->interval_us != SETTING_NO_NUMBER ? flags->interval_us : 0};
    const struct hr_barrier_info *barrier = NULL;
    if (status == HR_OK)
        status =
            hr_barrier_define(call->client, group_of(call), topics, count, &options, &barrier, err);
    free(topics);
    free(names);
    if (status != HR_OK)
        blame_topic(call, err);
    else if (call->json)
        document_print(describe_one(barrier));
    else
        command_confirm(call, NULL, "Defined the barrier group %s, with %zu topic%s.",
                        call->item.text, count, plural(count));
    hr_info_free(barrier);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_barrier_delete(call->client, group_of(call), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the barrier group %s and its cuts.", call->item.text);
    return status;
}

/* Cuts. */

static enum hr_status trigger(struct call *call, struct hr_error *err)
{
    const struct hr_cut_info *cut = NULL;
    enum hr_status status = hr_barrier_trigger(call->client, group_of(call), &cut, err);
    if (status != HR_OK)
        return status;
    cut_show(call, cut);
    (void)fflush(stdout); /* so that a complaint follows it */
    status = cut_check_complete(cut, err);
    hr_info_free(cut);
    return status;
}

static enum hr_status check_list(struct call *call, struct hr_error *err)
{
    const struct barrier_flags *flags = call->flags;
    if (flags->shows_offsets && flags->shows_consumers)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "give either --offsets or --consumers, not both");
    if (group_of(call) == NULL &&
        (flags->shows_offsets || flags->shows_consumers || flags->from_epoch > 0))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "name the group whose cuts to list; `headrace barrier list` shows them");
    return HR_OK;
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    const struct barrier_flags *flags = call->flags;
    if (group_of(call) == NULL)
        return describe(call, err);
    struct hr_cut_list_options options = {.struct_size = sizeof options,
                                          .with_consumers = flags->shows_consumers,
                                          .from_epoch = (int64_t)flags->from_epoch};
    const struct hr_cut_info *cuts = NULL;
    enum hr_status status = hr_cut_list(call->client, call->barrier, &options, &cuts, err);
    if (status != HR_OK)
        return status;
    enum cuts_view view = flags->shows_offsets ? CUTS_BY_PARTITION : CUTS_BRIEFLY;
    cuts_show(call, cuts, flags->shows_consumers ? CUTS_BY_CONSUMER : view);
    hr_info_free(cuts);
    return HR_OK;
}

/* clang-format off */
static const struct command verbs[] = {
    {"define", "GROUP [STREAM/TOPIC]...",
     "Create a barrier group, or replace its definition", define,
     SYNONYMS("create", "add", "new", "update", "alter"),
     COMMAND_FLAGS(define_flags, struct barrier_flags), .check = check_define,
     .details = "A group that exists keeps its cuts, but none of its earlier flags. Each topic needs a\n"
                "Kafka name.\n",
     .examples = "headrace barrier define sales --topic shop/orders --topic shop/payments\n"
                 "headrace barrier define hourly --topic shop/orders --interval 1h --retained-cuts 24 --pin"},
    {"trigger", "GROUP", "Take a cut, and wait until it is durably published", trigger,
     SYNONYMS("cut", "take", "inject"),
     .details = "An OFFSET is the next to read: what lies below it is inside the cut. If the cut is\n"
                "partial, the exit status is 1.\n",
     .examples = "headrace barrier trigger sales"},
    {"list", "[GROUP]", "List a group's cuts, oldest first, or else the groups", list,
     SYNONYMS("ls", "cuts"), COMMAND_FLAGS(list_flags, struct barrier_flags), .check = check_list,
     .details = "Partial cuts are listed too, though nothing can be read by them.\n",
     .examples = "headrace barrier list sales\n"
                 "headrace barrier list sales --from-epoch 1 --offsets\n"
                 "headrace barrier list"},
    {"describe", "[GROUP]", "Show a group's definition, or all groups", describe,
     SYNONYMS("get", "show", "info"),
     .details = "A topic that has been deleted has only its Kafka name.\n",
     .examples = "headrace barrier describe sales\n"
                 "headrace barrier describe"},
    {"delete", "GROUP", "Delete a barrier group and its cuts", destroy, DELETE_SYNONYMS,
     .examples = "headrace barrier delete sales"},
    {0},
};
/* clang-format on */

const struct command barrier_command = {"barrier", .summary = "Take consistent cuts across topics",
                                        .verbs = verbs, SYNONYMS("cut", "cuts")};
