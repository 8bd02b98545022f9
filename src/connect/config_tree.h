/* A config file as a tree of bounded size and depth, and the values that it refers to.
 *
 * Every error is HR_INVALID_ARGUMENT and begins with FILE:LINE, unless memory has run out. */
#pragma once

#include "base/arena.h"
#include "support/settings_source.h"

enum config_shape { CONFIG_NULL, CONFIG_TEXT, CONFIG_LIST, CONFIG_MAP };

struct config_node {
    enum config_shape shape;
    size_t line;       /* of its key, if it has one */
    const char *key;   /* in a map; empty in a list */
    struct bytes text; /* as written; a zero byte follows it */
    bool is_quoted, is_key_quoted;
    size_t count;
    const struct config_node *first, *next; /* its own first item, and its parent's next */
};

struct config_tree {
    const char *path;
    const struct config_node *root;
    struct arena arena;
    size_t resolved_bytes;
};

#define CONFIG_EACH(item, node) \
    for (const struct config_node *(item) = (node)->first; (item) != NULL; (item) = (item)->next)

/* Borrows `path`. Call config_tree_free() even on failure. */
MUST_USE enum hr_status config_tree_read(const char *path, struct config_tree *out,
                                         struct hr_error *err);
void config_tree_free(struct config_tree *tree);

/* If the map lacks the key, a null that has it and the map's line. */
struct config_node config_member(const struct config_node *map, const char *key);

/* Writes "FILE:LINE: KEY: cause". */
void config_explain(const struct config_tree *tree, const struct config_node *node,
                    struct hr_error *err, const char *format, ...) PRINTF_LIKE(4);
#define config_refuse(...) (config_explain(__VA_ARGS__), HR_INVALID_ARGUMENT)

/* Null passes for an empty one. */
MUST_USE enum hr_status config_expect_map(const struct config_tree *tree,
                                          const struct config_node *node, struct hr_error *err);

/* config_value.c: single values. */

/* Whether it is {env: NAME} or {file: PATH}. */
bool config_is_reference(const struct config_node *node);

/* Whether its value comes from outside the file, and so may be a secret wherever it stands. */
bool config_is_indirect(const struct config_node *node);

/* The one value that a text or a reference stands for; empty for null. It lasts as long as the
 * tree, and a zero byte follows it. */
MUST_USE enum hr_status config_resolve(struct config_tree *tree, const struct config_node *node,
                                       struct bytes *out, struct hr_error *err);

/* The index of its value among `words`, which end with NULL. `noun` is such as "source". */
MUST_USE enum hr_status config_choose(struct config_tree *tree, const struct config_node *node,
                                      const char *noun, const char *const *words, unsigned *out,
                                      struct hr_error *err);

/* config_settings.c: maps of known keys. `others` are keys that the caller reads; it ends with NULL
 * or is NULL. */

MUST_USE enum hr_status config_check_keys(const struct config_tree *tree,
                                          const struct config_node *map,
                                          const struct settings_table *table,
                                          const char *const *others, struct hr_error *err);

/* `values` is as for settings_load(). */
MUST_USE enum hr_status config_read_settings(struct config_tree *tree,
                                             const struct config_node *map,
                                             const struct settings_table *table,
                                             const char *const *others, void *values,
                                             struct hr_error *err);
