/* add_fields: sets fields to static or computed values. */
#include "connect/transforms/step.h"

#include <inttypes.h>
#include <time.h>

#include "base/random.h"

enum origin { DATE_TIME, SECONDS, MILLIS, MICROS, NANOS, UUID_V4, UUID_V7, STATIC };
static const char *const computed_names[] = {
    "date_time",       "timestamp_seconds", "timestamp_millis", "timestamp_micros",
    "timestamp_nanos", "uuid_v4",           "uuid_v7",          NULL};

enum condition { ALWAYS, KEY_EXISTS, KEY_NOT_EXISTS };
static const char *const condition_names[] = {"always", "key_exists", "key_not_exists", NULL};

struct addition {
    struct json_field field;
    unsigned origin, condition;
};

struct additions {
    struct addition *items;
    size_t count;
};

static enum hr_status read_addition(struct config_tree *tree, const struct config_node *node,
                                    struct arena *arena, struct addition *out, struct hr_error *err)
{
    static const char *const keys[] = {"static", "computed", "condition", NULL};
    *out = (struct addition){fields_named(arena, bytes_of_text(node->key)), STATIC, ALWAYS};
    if (config_is_reference(node))
        return fields_read_scalar(tree, node, arena, &out->field.value, err);
    if (node->shape != CONFIG_MAP)
        return fields_read_value(tree, node, arena, &out->field.value, err);

    size_t values = 0;
    CONFIG_EACH (item, node)
        values += strcmp(item->key, "static") == 0 || strcmp(item->key, "computed") == 0;
    if (values != 1)
        return config_refuse(tree, node, err,
                             "expected either {static: VALUE} or {computed: WHAT}; an object to "
                             "add goes under static");
    enum hr_status status = config_check_keys(tree, node, &(struct settings_table){0}, keys, err);
    for (const struct config_node *item = node->first; status == HR_OK && item != NULL;
         item = item->next) {
        if (strcmp(item->key, "static") == 0)
            status = fields_read_value(tree, item, arena, &out->field.value, err);
        else if (strcmp(item->key, "computed") == 0)
            status = config_choose(tree, item, "value", computed_names, &out->origin, err);
        else
            status = config_choose(tree, item, "condition", condition_names, &out->condition, err);
    }
    return status;
}

static enum hr_status read_additions(struct config_tree *tree, const struct config_node *node,
                                     struct arena *arena, void *state, struct hr_error *err)
{
    struct additions *additions = state;
    if (node->shape != CONFIG_MAP || node->count == 0)
        return config_refuse(tree, node, err, "expected a map, such as {origin: shop}");
    additions->items = arena_allocate(arena, node->count * sizeof *additions->items);
    if (additions->items == NULL)
        return error_no_memory(err);
    CONFIG_EACH (item, node) {
        enum hr_status status =
            read_addition(tree, item, arena, &additions->items[additions->count++], err);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

struct computed {
    char text[64];
};

/* RFC 9562. */
static struct computed format_uuid(unsigned version, uint64_t now_ms)
{
    uint64_t halves[2];
    random_fill(halves, sizeof halves);
    uint64_t time = version == 7 ? now_ms : halves[0] >> 16;
    struct computed out;
    (void)snprintf(out.text, sizeof out.text, "\"%08x-%04x-%x%03x-%04x-%012" PRIx64 "\"",
                   (uint32_t)(time >> 16), (unsigned)(time & 0xffff), version,
                   (unsigned)(halves[0] & 0xfff), (unsigned)(0x8000 | halves[1] >> 50),
                   halves[1] & ((UINT64_C(1) << 48) - 1));
    return out;
}

static struct computed compute(enum origin origin, struct timespec now)
{
    static const uint64_t unit_ns[] = {
        [SECONDS] = 1000000000, [MILLIS] = 1000000, [MICROS] = 1000, [NANOS] = 1};
    uint64_t now_ns = (uint64_t)now.tv_sec * unit_ns[SECONDS] + (uint64_t)now.tv_nsec;
    if (origin == UUID_V4 || origin == UUID_V7)
        return format_uuid(origin == UUID_V4 ? 4 : 7, now_ns / unit_ns[MILLIS]);
    struct computed out;
    if (origin == DATE_TIME) {
        struct tm utc;
        size_t used =
            strftime(out.text, sizeof out.text, "\"%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
        (void)snprintf(out.text + used, sizeof out.text - used, ".%06ldZ\"", now.tv_nsec / 1000);
    } else {
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64, now_ns / unit_ns[origin]);
    }
    return out;
}

static enum hr_status add(void *state, struct json_fields *fields, struct hr_error *err)
{
    const struct additions *additions = state;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < additions->count; i++) {
        const struct addition *addition = &additions->items[i];
        struct json_field field = addition->field;
        if (addition->origin != STATIC)
            field.value =
                arena_bytes(&fields->arena, bytes_of_text(compute(addition->origin, now).text));
        bool exists = false;
        for (size_t at = 0; at < fields->count; at++) {
            if (!bytes_equal(fields->items[at].name, field.name))
                continue;
            exists = true;
            if (addition->condition != KEY_NOT_EXISTS)
                fields->items[at].value = field.value;
        }
        if (!exists && addition->condition != KEY_EXISTS)
            status = fields_append(fields, field, err);
    }
    return status;
}

const struct step_kind add_fields_step = {sizeof(struct additions), read_additions, add, NULL};
