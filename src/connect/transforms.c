#include "connect/transforms.h"

#include <stdlib.h>

#include "connect/transforms/step.h"
#include "json/scan.h"

static const char *const step_names[] = {"add_fields", "delete_fields", "rename_fields",
                                         "filter_fields", NULL};
static const struct step_kind *const step_kinds[] = {&add_fields_step, &delete_fields_step,
                                                     &rename_fields_step, &filter_fields_step};

struct step {
    const struct step_kind *kind;
    void *state;
};

/* It lies in one arena with its steps. */
struct transforms {
    struct json_fields fields;
    size_t count;
    struct step steps[];
};

static enum hr_status read_step(struct config_tree *tree, const struct config_node *item,
                                struct arena *arena, struct transforms *transforms,
                                struct hr_error *err)
{
    if (item->shape != CONFIG_MAP || item->count != 1)
        return config_refuse(tree, item, err,
                             "expected one transform after each dash, such as \"- delete_fields: "
                             "[password]\", with its lines indented beyond its name");
    enum hr_status status =
        config_check_keys(tree, item, &(struct settings_table){0}, step_names, err);
    if (status != HR_OK)
        return status;
    size_t index = 0;
    while (index + 1 < ARRAY_LENGTH(step_kinds) && strcmp(step_names[index], item->first->key) != 0)
        index++;
    struct step step = {step_kinds[index], arena_allocate(arena, step_kinds[index]->state_size)};
    if (step.state == NULL)
        return error_no_memory(err);
    transforms->steps[transforms->count++] = step;
    status = step.kind->read(tree, item->first, arena, step.state, err);
    return status == HR_OK && arena->failed ? error_no_memory(err) : status;
}

enum hr_status transforms_read(struct config_tree *tree, const struct config_node *list,
                               struct transforms **out, struct hr_error *err)
{
    *out = NULL;
    if (list->shape != CONFIG_LIST && list->shape != CONFIG_NULL)
        return config_refuse(tree, list, err, "expected a list, with a dash before each transform");
    if (list->count == 0)
        return HR_OK;
    struct arena arena = {0};
    struct transforms *transforms =
        arena_allocate(&arena, sizeof *transforms + list->count * sizeof(struct step));
    if (transforms == NULL)
        return error_no_memory(err);
    CONFIG_EACH (item, list) {
        enum hr_status status = read_step(tree, item, &arena, transforms, err);
        if (status != HR_OK) {
            transforms_free(transforms);
            return status;
        }
    }
    *out = transforms;
    return HR_OK;
}

void transforms_free(struct transforms *transforms)
{
    if (transforms == NULL)
        return;
    for (struct step *step = transforms->steps; step < transforms->steps + transforms->count;
         step++)
        if (step->kind->close != NULL)
            step->kind->close(step->state);
    free(transforms->fields.items);
    arena_free(transforms);
}

static enum hr_status take_member(void *context, struct json_member member, struct hr_error *err)
{
    struct json_fields *fields = context;
    struct bytes name = fields_unquote(fields, member.key);
    if (name.data == fields->scratch.data)
        name = arena_bytes(&fields->arena, name);
    return fields_append(fields, (struct json_field){name, member.key, member.value}, err);
}

static enum hr_status split(struct bytes payload, struct json_fields *fields, struct hr_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (payload.size >= 3 && memcmp(payload.data, byte_order_mark, 3) == 0)
        payload = (struct bytes){payload.data + 3, payload.size - 3};
    enum hr_status status = json_scan_object(payload, take_member, fields, err);
    if (status == HR_MALFORMED)
        status = err->status = HR_INVALID_RECORD;
    return status;
}

static void join(const struct json_fields *fields, struct buffer *out)
{
    buffer_put_u8(out, '{');
    for (size_t i = 0; i < fields->count; i++) {
        const struct json_field *field = &fields->items[i];
        buffer_put(out, ",", i > 0);
        buffer_put(out, field->key.data, field->key.size);
        buffer_put_u8(out, ':');
        buffer_put(out, field->value.data, field->value.size);
    }
    buffer_put_u8(out, '}');
}

enum hr_status transforms_apply(struct transforms *transforms, struct bytes payload,
                                struct buffer *out, struct hr_error *err)
{
    struct json_fields *fields = &transforms->fields;
    struct hr_error cause;
    fields->count = 0;
    enum hr_status status = split(payload, fields, &cause);
    for (size_t i = 0; status == HR_OK && i < transforms->count; i++) {
        const struct step *step = &transforms->steps[i];
        status = fields->arena.failed || fields->scratch.failed
                     ? error_no_memory(&cause)
                     : step->kind->apply(step->state, fields, &cause);
    }
    if (status == HR_OK)
        join(fields, out);
    if (status == HR_OK && (fields->arena.failed || out->failed))
        status = error_no_memory(&cause);
    arena_free(fields->arena.any);
    fields->arena = (struct arena){0};
    buffer_free(&fields->scratch);
    return status == HR_OK
               ? HR_OK
               : error_set(err, status, "the payload cannot be transformed: %s", cause.message);
}
