/* `headrace kafka-sync promote`. */
#include "connect/kafka_command.h"
#include "connect/sources/kafka/destination.h"
#include "connect/sources/kafka/promotion.h"
#include "connect/sources/kafka/source.h"
#include "json/writer.h"

struct flags {
    struct kafka_settings kafka;
    char *stream;
    bool all, force;
    uint64_t wait_us;
};

#define FIELD(name) offsetof(struct flags, name)

/* clang-format off */
static const struct setting rows[] = {
    {"all", FIELD(all), .type = SETTING_BOOL, .help = "Promote every copy in the stream."},
    {"stream", FIELD(stream), KAFKA_DEFAULT_STREAM, .type = SETTING_TEXT, .max = 255,
     .value_name = "STREAM", .help = "The stream of the copies."},
    {"wait", FIELD(wait_us), "1m", .type = SETTING_DURATION, .max = UINT64_C(86400000000),
     .help = "How long the syncs may take to catch up."},
    {"force", FIELD(force), .type = SETTING_BOOL,
     .help = "Do not ask Kafka. What has not been copied yet never will be."},
    {"broker", FIELD(kafka.broker), .type = SETTING_TEXT, .letter = 'b', .value_name = "HOST:PORT",
     .help = "A broker of the cluster. By default those that the topics were copied from."},
    KAFKA_ACCESS_ROWS,
};
/* clang-format on */

static enum hr_status check(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (flags->all == (call->operands[0] != NULL))
        return error_set(err, HR_INVALID_ARGUMENT, "name the topics to promote, or give --all");
    return HR_OK;
}

static void warn(const char *line)
{
    command_complain("%s", line);
}

static enum hr_status add_all(struct promotion *promotion, struct hr_error *err)
{
    const struct hr_topic_info *topics = NULL;
    enum hr_status status =
        hr_topic_list(promotion->client, hr_by_name(promotion->stream), &topics, err);
    bool has_copies = false;
    for (const struct hr_topic_info *one = topics; one != NULL && status == HR_OK;
         one = one->next) {
        struct destination now;
        status = destination_describe(one, &now, err);
        has_copies |= now.mode != KAFKA_SYNC_OFF;
        if (status == HR_OK && now.mode == KAFKA_SYNC_ON)
            status = promotion_add(promotion, one->name, err);
    }
    hr_info_free(topics);
    if (status == HR_OK && !has_copies)
        return error_set(err, HR_NOT_FOUND, "the stream %s has no copy of a Kafka topic",
                         promotion->stream);
    return status;
}

static enum hr_status add_named(struct promotion *promotion, const char *name, struct hr_error *err)
{
    size_t prefix = strlen(promotion->stream); /* no Kafka topic has a slash in its name */
    if (strncmp(name, promotion->stream, prefix) == 0 && name[prefix] == '/')
        name += prefix + 1;
    struct destination now;
    enum hr_status status =
        destination_get(promotion->client, hr_topic_by_name(promotion->stream, name), &now, err);
    if (status == HR_TOPIC_NOT_FOUND)
        return error_set(err, HR_NOT_FOUND, "the stream %s has no topic %s", promotion->stream,
                         name);
    if (status == HR_OK && now.mode == KAFKA_SYNC_OFF)
        return error_set(err, HR_AGAINST_POLICY, "%s is no copy of a Kafka topic", name);
    return status == HR_OK && now.mode == KAFKA_SYNC_ON ? promotion_add(promotion, name, err)
                                                        : status;
}

static enum hr_status catch_up(struct promotion *promotion, const struct kafka_settings *settings,
                               struct hr_error *err)
{
    struct kafka_options options;
    enum hr_status status = kafka_options_load(&options, settings, err);
    if (status == HR_OK)
        status = promotion_catch_up(promotion, options.sync, err);
    kafka_options_free(&options);
    if (status == HR_OK || status == HR_INVALID_ARGUMENT)
        return status;
    /* Not a status for which the command would explain the server. */
    error_prefix(err, "nothing was promoted");
    return err->status = HR_CANCELLED;
}

static enum hr_status tell(const struct call *call, const struct promotion *promotion,
                           struct hr_error *err)
{
    struct buffer out = {0};
    json_begin_object(&out, NULL);
    json_begin_array(&out, "promoted");
    MAP_EACH (entry, &promotion->topics) {
        const char *name = CONTAINER_OF(entry, struct promoted_topic, entry)->name;
        json_put_string(&out, NULL, name);
        if (!call->json)
            command_confirm(call, NULL, "Promoted %s/%s.", promotion->stream, name);
    }
    json_end_array(&out);
    json_end_object(&out);
    bool failed = out.failed;
    if (call->json && !failed)
        (void)printf("%.*s\n", BYTES_TEXT(out));
    else if (!call->json && map_count(&promotion->topics) == 0)
        command_confirm(call, NULL, "Already promoted.");
    buffer_free(&out);
    return failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    struct promotion promotion = {
        .client = call->client, .stream = flags->stream, .wait_us = flags->wait_us, .warn = warn};
    enum hr_status status = flags->all ? add_all(&promotion, err) : HR_OK;
    for (const char **name = call->operands; *name != NULL && status == HR_OK; name++)
        status = add_named(&promotion, *name, err);
    if (status == HR_OK && !flags->force && map_count(&promotion.topics) > 0)
        status = catch_up(&promotion, &flags->kafka, err);
    if (status == HR_OK)
        status = promotion_finish(&promotion, err);
    if (status == HR_OK)
        status = tell(call, &promotion, err);
    promotion_free(&promotion);
    return status;
}

/* clang-format off */
const struct command kafka_promote_command = {
    "promote", "[TOPIC]...", "End the copying of Kafka topics, and open them to writers", run,
    COMMAND_FLAGS(rows, struct flags), .check = check,
    .details = "Stop the topics' producers and consumers first, and leave the syncs running. It waits\n"
               "until the copies end where Kafka's topics do, and copies the groups' offsets.\n",
    .examples = "headrace kafka-sync promote orders payments\n"
                "headrace kafka-sync promote --all --properties-file kafka.properties\n"
                "headrace kafka-sync promote --all --force"};
/* clang-format on */
