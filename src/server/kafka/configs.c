/* DescribeConfigs, AlterConfigs and IncrementalAlterConfigs. */
#include "base/units.h"
#include "server/kafka/apis.h"
#include "server/kafka/config_table.h"
#include "server/kafka/errands.h"

enum { TOPIC_RESOURCE = 2, BROKER_RESOURCE = 4 };

static enum hr_status refuse_type(struct hr_error *err)
{
    return error_set(err, HR_INVALID_ARGUMENT, "only topics and the broker have configs");
}

static enum hr_status show_topic(struct kafka_request *request, struct bytes name,
                                 struct config_shown *out, size_t *count, struct hr_error *err)
{
    if (!kafka_name_is_valid(name))
        return error_set(err, HR_INVALID_TOPIC_NAME, "no topic can have this name");
    struct view view;
    enum hr_status status = view_open(&view, &request->peer->base.client, ACTION_READ_TOPIC,
                                      &(struct place){.kafka_name = name}, err);
    if (status != HR_OK)
        return status;
    config_table_show_topic(request->peer->base.front->settings, &view.found.topic->options, out);
    *count = TOPIC_CONFIG_COUNT;
    view_close(&view);
    return HR_OK;
}

/* The empty name asks for what was set for all brokers while they ran, which is nothing. */
static enum hr_status show_broker(struct kafka_request *request, struct errand *errand,
                                  struct config_shown *out, size_t *count, struct hr_error *err)
{
    enum hr_status status = view_check(&request->peer->base.client, ACTION_READ_SERVER, NULL, err);
    if (status == HR_DENIED)
        errand->error = KAFKA_CLUSTER_AUTHORIZATION_FAILED;
    if (status != HR_OK)
        return status;
    if (errand->name.size == 0)
        return HR_OK;
    uint64_t id = 0;
    if (!units_parse_count(errand->name, &id) || id != KAFKA_NODE_ID)
        return error_set(err, HR_INVALID_ARGUMENT, "the only broker is %d", KAFKA_NODE_ID);
    *count = config_table_show_broker(request->peer->base.front->settings, KAFKA_NODE_ID, out);
    return HR_OK;
}

static bool is_wanted(struct kafka_strings keys, const char *name)
{
    struct bytes wanted = bytes_of_text(name);
    for (size_t i = 0; i < keys.count; i++)
        if (bytes_equal(keys.items[i], wanted))
            return true;
    return keys.count == 0;
}

/* What the response points to. */
struct config_storage {
    struct config_shown shown;
    struct kafka_config_synonym synonyms[2];
};

static struct kafka_described_config describe(const struct kafka_describe_configs_request *in,
                                              struct config_storage *storage)
{
    const struct config_shown *shown = &storage->shown;
    struct kafka_described_config out = {.name = bytes_of_text(shown->name),
                                         .value = bytes_of_text(shown->value.text),
                                         .is_read_only = shown->is_read_only,
                                         .source = (int8_t)shown->source,
                                         .synonyms.items = storage->synonyms,
                                         .type = (int8_t)shown->type};
    if (in->include_documentation)
        out.documentation = bytes_of_text(shown->meaning);
    if (in->include_synonyms && shown->source != SOURCE_DEFAULT)
        storage->synonyms[out.synonyms.count++] =
            (struct kafka_config_synonym){out.name, out.value, out.source};
    if (in->include_synonyms && shown->default_name != NULL)
        storage->synonyms[out.synonyms.count++] =
            (struct kafka_config_synonym){bytes_of_text(shown->default_name),
                                          bytes_of_text(shown->default_value.text), SOURCE_DEFAULT};
    return out;
}

static void describe_resource(struct kafka_request *request, struct errand *errand,
                              struct kafka_described_resource *out)
{
    const struct kafka_config_query *query = errand->asked;
    struct config_shown shown[BROKER_CONFIGS_MAX];
    size_t count = 0;
    struct hr_error err;
    enum hr_status status =
        query->type == TOPIC_RESOURCE    ? show_topic(request, query->name, shown, &count, &err)
        : query->type == BROKER_RESOURCE ? show_broker(request, errand, shown, &count, &err)
                                         : refuse_type(&err);
    errand_conclude(request, errand, status, &err);
    *out = (struct kafka_described_resource){
        errand->error, errand->message, query->type, query->name, {0}};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (is_wanted(query->keys, shown[i].name))
            shown[kept++] = shown[i];
    struct config_storage *storage =
        kept > 0 ? kafka_allocate(request, kept, sizeof *storage) : NULL;
    if (storage == NULL || !KAFKA_FILL(request, out->configs, kept))
        return;
    for (size_t i = 0; i < kept; i++) {
        storage[i].shown = shown[i];
        out->configs.items[i] = describe(request->in, &storage[i]);
    }
}

void kafka_describe_configs(struct kafka_request *request)
{
    const struct kafka_describe_configs_request *in = request->in;
    struct kafka_describe_configs_response *out = request->out;
    struct errands *errands = errands_new(request, in->resources.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++) {
        const struct kafka_config_query *query = &in->resources.items[i];
        errands->items[i] =
            (struct errand){.name = query->name, .resource_type = query->type, .asked = query};
    }
    errands_merge_repeats(errands);
    if (KAFKA_FILL(request, out->resources, errands->count))
        for (size_t i = 0; i < errands->count; i++)
            describe_resource(request, &errands->items[i], &out->resources.items[i]);
    kafka_answer(request);
}

static bool is_incremental(const struct kafka_request *request)
{
    return request->api->request == &kafka_incremental_alter_configs_request_layout;
}

static enum hr_status adjust(struct broker_change *change, struct topic_options *options,
                             struct hr_error *err)
{
    const struct errands *errands = CONTAINER_OF(change, struct errands, change);
    const struct server_settings *settings = errands->request->peer->base.front->settings;
    const struct kafka_revision *revision = errands->items[errands->current].asked;
    const struct kafka_replacement *replacement = errands->items[errands->current].asked;
    return is_incremental(errands->request)
               ? config_table_edit(settings, revision->configs, options, err)
               : config_table_replace(settings, replacement->configs, false, options, err);
}

static enum hr_status prepare(struct errands *errands, struct errand *errand, struct hr_error *err)
{
    if (errand->resource_type == BROKER_RESOURCE)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "the broker's configs are read-only: they follow the server's settings");
    if (errand->resource_type != TOPIC_RESOURCE)
        return refuse_type(err);
    errands->change.action = ACTION_UPDATE_TOPIC;
    errands->change.adjust = adjust;
    return HR_OK;
}

static void report(struct errands *errands, const struct errand *errand)
{
    struct kafka_alter_configs_response *out = errands->request->out;
    out->resources.items[errands->current] = (struct kafka_altered_resource){
        errand->error, errand->message, errand->resource_type, errand->name};
    if (errand->error != KAFKA_NO_ERROR || errands->is_trial)
        return;
    const struct logger *logger = errands->request->peer->base.front->logger;
    if (is_incremental(errands->request)) {
        const struct kafka_revision *revision = errand->asked;
        for (size_t i = 0; i < revision->configs.count; i++)
            config_table_log_if_idle(logger, errand->name, revision->configs.items[i].name);
    } else {
        const struct kafka_replacement *replacement = errand->asked;
        for (size_t i = 0; i < replacement->configs.count; i++)
            config_table_log_if_idle(logger, errand->name, replacement->configs.items[i].name);
    }
}

static void alter(struct errands *errands, bool validate_only)
{
    struct kafka_alter_configs_response *out = errands->request->out;
    errands_merge_repeats(errands);
    (void)KAFKA_FILL(errands->request, out->resources, errands->count);
    errands->is_trial = validate_only;
    errands_run(errands, prepare, report);
}

void kafka_alter_configs(struct kafka_request *request)
{
    const struct kafka_alter_configs_request *in = request->in;
    struct errands *errands = errands_new(request, in->resources.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++) {
        const struct kafka_replacement *asked = &in->resources.items[i];
        errands->items[i] =
            (struct errand){.name = asked->name, .resource_type = asked->type, .asked = asked};
    }
    alter(errands, in->validate_only);
}

void kafka_incremental_alter_configs(struct kafka_request *request)
{
    const struct kafka_incremental_alter_configs_request *in = request->in;
    struct errands *errands = errands_new(request, in->resources.count);
    if (errands == NULL)
        return;
    for (size_t i = 0; i < errands->count; i++) {
        const struct kafka_revision *asked = &in->resources.items[i];
        errands->items[i] =
            (struct errand){.name = asked->name, .resource_type = asked->type, .asked = asked};
    }
    alter(errands, in->validate_only);
}
