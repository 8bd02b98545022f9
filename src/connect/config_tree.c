#include "connect/config_tree.h"

#include <stdarg.h>

#include "support/yaml_file.h"

enum { DEPTH_MAX = 32, ITEMS_MAX = 1000 };

struct builder {
    struct yaml_file file;
    struct config_tree *tree;
};

static bool is_quoted(const struct yaml_file *file)
{
    return file->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
}

/* Takes the latest event as the key of `item`, and moves on to its value. */
static enum hr_status read_key(struct builder *builder, const struct config_node *map,
                               struct config_node *item, struct hr_error *err)
{
    struct yaml_file *file = &builder->file;
    struct bytes key = yaml_file_text(file);
    if (file->event.type != YAML_SCALAR_EVENT)
        return yaml_file_refuse(file, item->line, "expected a key", err);
    if (memchr(key.data, '\0', key.size) != NULL)
        return yaml_file_refuse(file, item->line, "a key holds a control character", err);
    item->key = arena_copy(&builder->tree->arena, key);
    item->is_key_quoted = is_quoted(file);
    if (item->key == NULL)
        return error_no_memory(err);
    CONFIG_EACH (earlier, map)
        if (strcmp(earlier->key, item->key) == 0)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "%s: duplicate key \"%s\", first on line %zu",
                             settings_place(file->path, item->line).text,
                             settings_quotable(key).text, earlier->line);
    return yaml_file_advance(file, err);
}

/* Takes the latest event as the start of the node's value. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static enum hr_status read_value(struct builder *builder, struct config_node *node, unsigned depth,
                                 struct hr_error *err)
{
    struct yaml_file *file = &builder->file;
    struct arena *arena = &builder->tree->arena;
    if (file->event.type == YAML_SCALAR_EVENT) {
        node->shape = yaml_file_is_null(file) ? CONFIG_NULL : CONFIG_TEXT;
        node->text = arena_bytes(arena, yaml_file_text(file));
        node->is_quoted = is_quoted(file);
        return arena->failed ? error_no_memory(err) : HR_OK;
    }
    if (depth == DEPTH_MAX)
        return config_refuse(builder->tree, node, err, "lists and maps nest more than %d deep",
                             DEPTH_MAX);
    node->shape = file->event.type == YAML_MAPPING_START_EVENT ? CONFIG_MAP : CONFIG_LIST;
    for (const struct config_node **link = &node->first;; node->count++) {
        enum hr_status status = yaml_file_advance(file, err);
        if (status != HR_OK || file->event.type == YAML_MAPPING_END_EVENT ||
            file->event.type == YAML_SEQUENCE_END_EVENT)
            return status;
        if (node->count == ITEMS_MAX)
            return config_refuse(builder->tree, node, err, "has more than %d items", ITEMS_MAX);
        struct config_node *item = arena_allocate(arena, sizeof *item);
        if (item == NULL)
            return error_no_memory(err);
        *item = (struct config_node){.line = yaml_file_line(file), .key = ""};
        if (node->shape == CONFIG_MAP)
            status = read_key(builder, node, item, err);
        if (status == HR_OK)
            status = read_value(builder, item, depth + 1, err);
        if (status != HR_OK)
            return status;
        *link = item;
        link = &item->next;
    }
}

static enum hr_status read_document(struct yaml_file *file, struct hr_error *err)
{
    struct builder *builder = CONTAINER_OF(file, struct builder, file);
    struct config_node *root = arena_allocate(&builder->tree->arena, sizeof *root);
    if (root == NULL)
        return error_no_memory(err);
    *root = (struct config_node){.line = yaml_file_line(file), .key = ""};
    builder->tree->root = root;
    return read_value(builder, root, 0, err);
}

enum hr_status config_tree_read(const char *path, struct config_tree *out, struct hr_error *err)
{
    static const struct config_node nothing = {.line = 1, .key = ""};
    *out = (struct config_tree){.path = path, .root = &nothing};
    struct builder builder = {.file.path = path, .tree = out};
    enum hr_status status = yaml_file_read(&builder.file, "the config", read_document, err);
    if (status != HR_OK && status != HR_NO_MEMORY)
        status = err->status = HR_INVALID_ARGUMENT;
    return status;
}

void config_tree_free(struct config_tree *tree)
{
    arena_free(tree->arena.any);
}

struct config_node config_member(const struct config_node *map, const char *key)
{
    CONFIG_EACH (item, map)
        if (strcmp(item->key, key) == 0)
            return *item;
    return (struct config_node){.line = map->line, .key = key};
}

void config_explain(const struct config_tree *tree, const struct config_node *node,
                    struct hr_error *err, const char *format, ...)
{
    char cause[sizeof err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    error_format(
        err, HR_INVALID_ARGUMENT, "%s: %s%s%s", settings_place(tree->path, node->line).text,
        settings_quotable(bytes_of_text(node->key)).text, node->key[0] != '\0' ? ": " : "", cause);
}

enum hr_status config_expect_map(const struct config_tree *tree, const struct config_node *node,
                                 struct hr_error *err)
{
    if (node->shape == CONFIG_MAP || node->shape == CONFIG_NULL)
        return HR_OK;
    return config_refuse(tree, node, err, "%s", yaml_file_expect_map(node->text));
}
