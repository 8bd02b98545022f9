/* rename_fields: all at once, so that two can swap names. A field replaces one that has its new
 * name. */
#include "connect/transforms/step.h"

#include "base/text.h"

struct renaming {
    struct bytes from;
    struct json_field to;
    bool applies; /* to the payload at hand */
};

struct renamings {
    struct renaming *items;
    size_t count;
};

static enum hr_status read_renamings(struct config_tree *tree, const struct config_node *node,
                                     struct arena *arena, void *state, struct hr_error *err)
{
    struct renamings *renamings = state;
    if (node->shape != CONFIG_MAP || node->count == 0)
        return config_refuse(tree, node, err, "expected a map, such as {old_name: new_name}");
    renamings->items = arena_allocate(arena, node->count * sizeof *renamings->items);
    if (renamings->items == NULL)
        return error_no_memory(err);
    CONFIG_EACH (item, node) {
        struct bytes name;
        enum hr_status status = config_resolve(tree, item, &name, err);
        if (status != HR_OK)
            return status;
        if (name.size == 0 || !text_is_utf8(name))
            return config_refuse(tree, item, err, "expected the new name, in UTF-8");
        for (size_t i = 0; i < renamings->count; i++)
            if (bytes_equal(renamings->items[i].to.name, name))
                return config_refuse(tree, item, err, "another field gets the same name");
        renamings->items[renamings->count++] = (struct renaming){
            .from = arena_bytes(arena, bytes_of_text(item->key)), .to = fields_named(arena, name)};
    }
    return HR_OK;
}

static struct renaming *find(const struct renamings *renamings, struct bytes name)
{
    for (size_t i = 0; i < renamings->count; i++)
        if (bytes_equal(renamings->items[i].from, name))
            return &renamings->items[i];
    return NULL;
}

static bool is_replaced(const struct renamings *renamings, struct bytes name)
{
    for (size_t i = 0; i < renamings->count; i++)
        if (renamings->items[i].applies && bytes_equal(renamings->items[i].to.name, name))
            return true;
    return false;
}

static enum hr_status rename_all(void *state, struct json_fields *fields, struct hr_error *err)
{
    (void)err;
    struct renamings *renamings = state;
    for (size_t i = 0; i < renamings->count; i++) {
        struct renaming *renaming = &renamings->items[i];
        renaming->applies = false;
        for (size_t at = 0; !renaming->applies && at < fields->count; at++)
            renaming->applies = bytes_equal(fields->items[at].name, renaming->from);
    }
    size_t kept = 0;
    for (size_t at = 0; at < fields->count; at++) {
        struct json_field field = fields->items[at];
        const struct renaming *renaming = find(renamings, field.name);
        if (renaming != NULL)
            fields->items[kept++] =
                (struct json_field){renaming->to.name, renaming->to.key, field.value};
        else if (!is_replaced(renamings, field.name))
            fields->items[kept++] = field;
    }
    fields->count = kept;
    return HR_OK;
}

const struct step_kind rename_fields_step = {sizeof(struct renamings), read_renamings, rename_all,
                                             NULL};
