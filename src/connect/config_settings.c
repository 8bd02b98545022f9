/* A map of a config, read by a settings table. */
#include "connect/config_tree.h"

#include "support/nearest.h"

struct reading {
    struct config_tree *tree;
    const struct config_node *map;
    const struct settings_table *table;
};

static enum hr_status check_key(const struct config_tree *tree, const struct config_node *item,
                                const struct settings_table *table, const char *const *others,
                                struct hr_error *err)
{
    struct settings_text typed = settings_quotable(bytes_of_text(item->key));
    struct nearest nearest = {.typed = typed.text};
    for (; others != NULL && *others != NULL; others++) {
        if (strcmp(*others, item->key) == 0)
            return HR_OK;
        nearest_offer(&nearest, *others);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].hidden)
            continue;
        nearest_offer(&nearest, table->rows[i].key);
        nearest_offer_synonyms(&nearest, table->rows[i].key, table->rows[i].synonyms);
    }
    return error_set(err, HR_INVALID_ARGUMENT, "%s: unknown key \"%s\"; %s",
                     settings_place(tree->path, item->line).text, typed.text,
                     nearest.name[0] != '\0' ? nearest_hint(&nearest, "\"", "\"").text
                                             : "there are none to set here");
}

enum hr_status config_check_keys(const struct config_tree *tree, const struct config_node *map,
                                 const struct settings_table *table, const char *const *others,
                                 struct hr_error *err)
{
    enum hr_status status = config_expect_map(tree, map, err);
    size_t secret_line = 0;
    for (const struct config_node *item = map->first; status == HR_OK && item != NULL;
         item = item->next) {
        const struct setting *row = settings_find(table, bytes_of_text(item->key));
        if (row != NULL && row->secret)
            secret_line = item->line;
        if (row == NULL)
            status = check_key(tree, item, table, others, err);
        /* In {password: one,two} the rest of the secret looks like a key. */
        if (status != HR_OK && item->line == secret_line)
            error_format(err, status,
                         "%s: unknown key after a secret; quote a value that has commas",
                         settings_place(tree->path, item->line).text);
    }
    return status;
}

/* Appends one value. An error names the row, as the key of a pair may be part of a secret. */
static enum hr_status append_value(struct config_tree *tree, struct config_node node,
                                   struct setting *row, struct buffer *out, struct hr_error *err)
{
    node.key = row->key;
    row->secret |= config_is_indirect(&node);
    struct bytes text;
    enum hr_status status = config_resolve(tree, &node, &text, err);
    if (status != HR_OK)
        return status;
    if (memchr(text.data, '\0', text.size) != NULL)
        return config_refuse(tree, &node, err, "the value holds a zero byte");
    buffer_put(out, text.data, text.size);
    return out->failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status append_pair(struct config_tree *tree, const struct config_node *pair,
                                  struct setting *row, struct buffer *out, struct hr_error *err)
{
    struct config_node blamed = {.line = pair->line, .key = row->key};
    if (pair->key[0] == '\0' || strchr(pair->key, '=') != NULL)
        return config_refuse(tree, &blamed, err, "a name may neither be empty nor hold =");
    if (pair->shape == CONFIG_NULL)
        return config_refuse(tree, &blamed, err,
                             "a name has no value; write \"\" for an empty one, and quote a value "
                             "that has commas");
    BUFFER_PUT_TEXTS(out, pair->key, "=");
    return append_value(tree, *pair, row, out, err);
}

/* `row` is a copy, which becomes secret once it has a value from outside the file. */
static enum hr_status read_row(struct settings_loader *loader, struct config_tree *tree,
                               const struct config_node *node, struct setting row,
                               struct buffer *text, struct hr_error *err)
{
    bool is_list = row.type == SETTING_LIST;
    bool has_pairs = is_list && row.pairs && node->shape == CONFIG_MAP;
    struct settings_text place = settings_place(tree->path, node->line);
    if (!has_pairs && (node->shape != CONFIG_LIST || !(is_list || row.several))) {
        enum hr_status status = append_value(tree, *node, &row, text, err);
        return status == HR_OK ? settings_assign(loader, &row, buffer_bytes(text), place.text, err)
                               : status;
    }
    CONFIG_EACH (item, node) {
        if (is_list)
            text->size = 0;
        buffer_put(text, ",", text->size > 0);
        enum hr_status status = has_pairs ? append_pair(tree, item, &row, text, err)
                                          : append_value(tree, *item, &row, text, err);
        if (status == HR_OK && (is_list || item->next == NULL))
            status = settings_assign(loader, &row, buffer_bytes(text),
                                     settings_place(tree->path, item->line).text, err);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

static enum hr_status read_rows(struct settings_loader *loader, const void *context,
                                struct hr_error *err)
{
    const struct reading *reading = context;
    CONFIG_EACH (item, reading->map) {
        const struct setting *row = settings_find(reading->table, bytes_of_text(item->key));
        struct buffer text = {0};
        enum hr_status status =
            row != NULL ? read_row(loader, reading->tree, item, *row, &text, err) : HR_OK;
        buffer_free(&text);
        if (status != HR_OK)
            return status;
    }
    for (size_t i = 0; i < reading->table->row_count; i++) {
        const struct setting *row = &reading->table->rows[i];
        if (row->required && !settings_was_given(loader, row->key))
            return config_refuse(reading->tree, reading->map, err, "the key \"%s\" is missing",
                                 row->key);
    }
    return HR_OK;
}

enum hr_status config_read_settings(struct config_tree *tree, const struct config_node *map,
                                    const struct settings_table *table, const char *const *others,
                                    void *values, struct hr_error *err)
{
    enum hr_status status = config_check_keys(tree, map, table, others, err);
    if (status != HR_OK)
        return status;
    struct settings_table keyed = *table;
    keyed.flags_only = false; /* so that errors name keys */
    struct reading reading = {tree, map, &keyed};
    status = settings_load_from(&keyed, (struct settings_source){read_rows, &reading}, values, err);
    if (status == HR_OK || status == HR_NO_MEMORY)
        return status;
    /* A `finish` may have blamed a default, or no key at all. */
    struct settings_text place = settings_place(tree->path, map->line);
    if (strncmp(err->message, place.text, (size_t)(strrchr(place.text, ':') - place.text) + 1) != 0)
        error_prefix(err, "%s", place.text);
    return err->status = HR_INVALID_ARGUMENT;
}
