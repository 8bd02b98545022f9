/* Single values of a config: ${NAME}, {env: NAME} and {file: PATH}. No error repeats one. */
#include "connect/config_tree.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "command/lines.h"
#include "support/nearest.h"

/* Or a small file could name a large value very many times. */
#define RESOLVED_BYTES_MAX (16 * MIB)

struct resolver {
    struct config_tree *tree;
    const struct config_node *node; /* which errors name */
    struct hr_error *err;
};

bool config_is_reference(const struct config_node *node)
{
    return node->shape == CONFIG_MAP && node->count == 1 &&
           (strcmp(node->first->key, "env") == 0 || strcmp(node->first->key, "file") == 0);
}

bool config_is_indirect(const struct config_node *node)
{
    return config_is_reference(node) ||
           (node->shape == CONFIG_TEXT && strstr((const char *)node->text.data, "${") != NULL);
}

static enum hr_status append(const struct resolver *resolver, struct bytes text, struct buffer *out)
{
    resolver->tree->resolved_bytes += text.size;
    if (resolver->tree->resolved_bytes > RESOLVED_BYTES_MAX)
        return config_refuse(resolver->tree, resolver->node, resolver->err,
                             "the config's values are larger than 16MiB in all");
    buffer_put(out, text.data, text.size);
    return out->failed ? error_no_memory(resolver->err) : HR_OK;
}

static enum hr_status append_variable(const struct resolver *resolver, struct bytes name,
                                      struct buffer *out)
{
    char terminated[256];
    bool is_name = name.size > 0 && name.size < sizeof terminated && !isdigit(name.data[0]);
    for (size_t i = 0; is_name && i < name.size; i++)
        is_name = isalnum(name.data[i]) || name.data[i] == '_';
    if (!is_name)
        return config_refuse(resolver->tree, resolver->node, resolver->err,
                             "expected ${NAME} or {env: NAME}, with a name of letters, digits "
                             "and _; write $${ for a plain ${");
    (void)snprintf(terminated, sizeof terminated, "%.*s", BYTES_TEXT(name));
    const char *value = getenv(terminated);
    if (value == NULL)
        return config_refuse(resolver->tree, resolver->node, resolver->err,
                             "the environment variable %s is not set", terminated);
    return append(resolver, bytes_of_text(value), out);
}

/* `text` is followed by a zero byte. */
static enum hr_status expand(const struct resolver *resolver, struct bytes text, struct buffer *out)
{
    enum hr_status status = HR_OK;
    for (size_t at = 0; status == HR_OK && at < text.size;) {
        const char *rest = (const char *)text.data + at;
        if (strncmp(rest, "${", 2) == 0) {
            size_t size = strcspn(rest + 2, "}");
            struct bytes name = {text.data + at + 2, rest[2 + size] == '}' ? size : 0};
            status = append_variable(resolver, name, out);
            at += size + 3;
        } else if (strncmp(rest, "$${", 3) == 0) {
            status = append(resolver, bytes_of_text("${"), out);
            at += 3;
        } else {
            status = append(resolver, (struct bytes){text.data + at++, 1}, out);
        }
    }
    return status;
}

static enum hr_status append_file(const struct resolver *resolver, const char *path,
                                  struct buffer *out)
{
    struct buffer content = {0};
    struct hr_error cause;
    enum hr_status status = settings_read_file(path, &content, &cause);
    if (status == HR_OK) {
        struct bytes text = buffer_bytes(&content);
        text.size -= text.size > 0 && text.data[text.size - 1] == '\n';
        status = append(resolver, lines_trim(text), out);
    } else {
        status = config_refuse(resolver->tree, resolver->node, resolver->err, "%s", cause.message);
    }
    if (content.data != NULL)
        explicit_bzero(content.data, content.size);
    buffer_free(&content);
    return status;
}

static enum hr_status append_reference(const struct resolver *resolver, struct buffer *out)
{
    const struct config_node *target = resolver->node->first;
    if (target->shape != CONFIG_TEXT)
        return config_refuse(resolver->tree, resolver->node, resolver->err,
                             "expected {env: NAME} or {file: PATH}");
    if (strcmp(target->key, "env") == 0)
        return append_variable(resolver, target->text, out);
    struct buffer path = {0};
    enum hr_status status = expand(resolver, target->text, &path);
    if (status == HR_OK)
        status = append(resolver, (struct bytes){(const uint8_t *)"", 1}, &path);
    if (status == HR_OK)
        status = append_file(resolver, (const char *)path.data, out);
    buffer_free(&path);
    return status;
}

enum hr_status config_resolve(struct config_tree *tree, const struct config_node *node,
                              struct bytes *out, struct hr_error *err)
{
    struct resolver resolver = {tree, node, err};
    struct buffer value = {0};
    enum hr_status status = HR_OK;
    if (node->shape == CONFIG_TEXT)
        status = expand(&resolver, node->text, &value);
    else if (config_is_reference(node))
        status = append_reference(&resolver, &value);
    else if (node->shape != CONFIG_NULL)
        status = config_refuse(tree, node, err,
                               "expected one value, {env: NAME} or {file: PATH}; quote a value "
                               "that starts with [ or {");
    *out = arena_bytes(&tree->arena, buffer_bytes(&value));
    buffer_free(&value);
    return status == HR_OK && tree->arena.failed ? error_no_memory(err) : status;
}

enum hr_status config_choose(struct config_tree *tree, const struct config_node *node,
                             const char *noun, const char *const *words, unsigned *out,
                             struct hr_error *err)
{
    struct bytes text;
    enum hr_status status = config_resolve(tree, node, &text, err);
    if (status != HR_OK)
        return status;
    struct settings_text typed = settings_quotable(text);
    struct nearest nearest = {.typed = typed.text};
    char known[256] = "";
    for (*out = 0; words[*out] != NULL; ++*out) {
        if (strcasecmp(words[*out], typed.text) == 0)
            return HR_OK;
        nearest_offer(&nearest, words[*out]);
        size_t used = strlen(known);
        (void)snprintf(known + used, sizeof known - used, "%s%s", *out > 0 ? ", " : "",
                       words[*out]);
    }
    if (text.size == 0 || config_is_indirect(node))
        return config_refuse(tree, node, err, "expected one of %s", known);
    if (nearest.likely)
        return config_refuse(tree, node, err, "unknown %s \"%s\"; %s", noun, typed.text,
                             nearest_hint(&nearest, "\"", "\"").text);
    return config_refuse(tree, node, err, "unknown %s \"%s\"; expected one of %s", noun, typed.text,
                         known);
}
