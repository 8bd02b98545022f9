/* filter_fields, and delete_fields, which is its `drop` alone. */
#include "connect/transforms/patterns.h"

struct filter {
    bool keeps; /* what is picked, and nothing else */
    struct patterns picked, excepted;
};

static enum hr_status read_deletion(struct config_tree *tree, const struct config_node *node,
                                    struct arena *arena, void *state, struct hr_error *err)
{
    struct filter *filter = state;
    return patterns_read(tree, node, arena, &filter->picked, err);
}

static enum hr_status read_filter(struct config_tree *tree, const struct config_node *node,
                                  struct arena *arena, void *state, struct hr_error *err)
{
    static const char *const keys[] = {"keep", "drop", "except", NULL};
    struct filter *filter = state;
    enum hr_status status = config_check_keys(tree, node, &(struct settings_table){0}, keys, err);
    if (status != HR_OK)
        return status;
    size_t picks = 0;
    CONFIG_EACH (item, node)
        picks += strcmp(item->key, "except") != 0;
    if (picks != 1)
        return config_refuse(tree, node, err,
                             "expected either keep or drop; exceptions go under except");
    for (const struct config_node *item = node->first; status == HR_OK && item != NULL;
         item = item->next) {
        filter->keeps |= strcmp(item->key, "keep") == 0;
        bool is_exception = strcmp(item->key, "except") == 0;
        status = patterns_read(tree, item, arena,
                               is_exception ? &filter->excepted : &filter->picked, err);
    }
    return status;
}

static enum hr_status apply_filter(void *state, struct json_fields *fields, struct hr_error *err)
{
    const struct filter *filter = state;
    size_t kept = 0;
    for (size_t at = 0; at < fields->count; at++) {
        const struct json_field *field = &fields->items[at];
        bool is_picked = false;
        bool is_excepted = false;
        enum hr_status status = patterns_match(&filter->picked, fields, field, &is_picked, err);
        if (status == HR_OK && is_picked)
            status = patterns_match(&filter->excepted, fields, field, &is_excepted, err);
        if (status != HR_OK)
            return status;
        if ((is_picked && !is_excepted) == filter->keeps)
            fields->items[kept++] = *field;
    }
    fields->count = kept;
    return HR_OK;
}

static void close_filter(void *state)
{
    struct filter *filter = state;
    patterns_close(&filter->picked);
    patterns_close(&filter->excepted);
}

const struct step_kind delete_fields_step = {sizeof(struct filter), read_deletion, apply_filter,
                                             close_filter};
const struct step_kind filter_fields_step = {sizeof(struct filter), read_filter, apply_filter,
                                             close_filter};
