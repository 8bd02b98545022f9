/* Settings from a YAML file.
 *
 * The file is read event by event and refused at the first thing that the table does not know, so
 * neither deep nesting nor aliases can cost time or memory. */
#include "support/settings_internal.h"

#include <stdlib.h>

#include "base/array.h"
#include "support/yaml_file.h"

/* A key or a group of keys that the file has named: the first `size` bytes of a row's key. */
struct mention {
    const struct setting *row;
    size_t size;
    size_t line;
};

struct config {
    struct settings_loader *loader;
    struct yaml_file file;
    struct mention *mentions;
    size_t mention_count, mention_capacity;
    size_t secret_line; /* of the latest secret, or 0 */
};

static struct bytes mention_name(struct mention mention)
{
    return (struct bytes){(const uint8_t *)mention.row->key, mention.size};
}

/* The first row that has this key, or lies in a group of this name. */
static const struct setting *find_row(const struct settings_table *table, struct bytes name)
{
    for (size_t i = 0; i < table->row_count; i++) {
        struct bytes key = bytes_of_text(table->rows[i].key);
        if (key.size > name.size && key.data[name.size] == '.')
            key.size = name.size;
        if (bytes_equal(key, name))
            return &table->rows[i];
    }
    return NULL;
}

static enum hr_status note_mention(struct config *config, struct mention mention,
                                   struct hr_error *err)
{
    for (size_t i = 0; i < config->mention_count; i++)
        if (config->mentions[i].row == mention.row && config->mentions[i].size == mention.size)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "%s: duplicate key \"%.*s\", first on line %zu",
                             settings_place(config->file.path, mention.line).text,
                             BYTES_TEXT(mention_name(mention)), config->mentions[i].line);
    if (!array_reserve(&config->mentions, &config->mention_capacity, config->mention_count + 1,
                       sizeof *config->mentions))
        return error_no_memory(err);
    config->mentions[config->mention_count++] = mention;
    return HR_OK;
}

/* Takes the latest event as a key inside `group`. */
static enum hr_status read_key(struct config *config, struct bytes group, struct mention *out,
                               struct hr_error *err)
{
    size_t line = yaml_file_line(&config->file);
    if (config->file.event.type != YAML_SCALAR_EVENT)
        return yaml_file_refuse(&config->file, line, "expected a key", err);
    struct bytes own = yaml_file_text(&config->file);
    if (memchr(own.data, '\0', own.size) != NULL)
        return yaml_file_refuse(&config->file, line, "a key holds a control character", err);
    struct settings_text joined;
    (void)snprintf(joined.text, sizeof joined.text, "%.*s%s%.*s", BYTES_TEXT(group),
                   group.size > 0 ? "." : "", BYTES_TEXT(own));
    struct bytes name = bytes_of_text(joined.text);

    *out = (struct mention){find_row(config->loader->table, name), name.size, line};
    if (out->row != NULL)
        return note_mention(config, *out, err);
    /* In {password: one,two} the rest of the secret looks like a key. */
    if (line == config->secret_line)
        return yaml_file_refuse(&config->file, line,
                                "unknown key after a secret; quote a value that has commas", err);
    settings_explain_unknown_key(config->loader->table, name,
                                 settings_place(config->file.path, line).text, err);
    return HR_INVALID_ARGUMENT;
}

static enum hr_status read_several(struct config *config, struct mention key, const char *place,
                                   struct hr_error *err)
{
    struct buffer joined = {0};
    enum hr_status status;
    while ((status = yaml_file_advance(&config->file, err)) == HR_OK &&
           config->file.event.type == YAML_SCALAR_EVENT) {
        struct bytes item = yaml_file_text(&config->file);
        buffer_put(&joined, ",", joined.size > 0);
        buffer_put(&joined, item.data, item.size);
    }
    if (status == HR_OK && config->file.event.type != YAML_SEQUENCE_END_EVENT)
        status = yaml_file_refuse(&config->file, yaml_file_line(&config->file),
                                  "expected a list of plain values", err);
    if (status == HR_OK && joined.failed)
        status = error_no_memory(err);
    if (status == HR_OK && joined.size > 0)
        status = settings_assign(config->loader, key.row, buffer_bytes(&joined), place, err);
    if (joined.data != NULL)
        explicit_bzero(joined.data, joined.size);
    buffer_free(&joined);
    return status;
}

static enum hr_status read_value(struct config *config, struct mention key, struct hr_error *err)
{
    struct settings_text place = settings_place(config->file.path, key.line);
    if (key.row->several && config->file.event.type == YAML_SEQUENCE_START_EVENT)
        return read_several(config, key, place.text, err);
    if (config->file.event.type != YAML_SCALAR_EVENT)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "%s: %s: expected one value, not a list or a map; "
                         "quote a value that starts with [ or {",
                         place.text, key.row->key);
    if (key.row->secret)
        config->secret_line = config->file.event.end_mark.line + 1;
    struct bytes text =
        yaml_file_is_null(&config->file) ? (struct bytes){0} : yaml_file_text(&config->file);
    return settings_assign(config->loader, key.row, text, place.text, err);
}

static enum hr_status refuse_as_map(const struct yaml_file *file, struct bytes group,
                                    struct hr_error *err)
{
    return error_set(err, HR_INVALID_ARGUMENT, "%s: %.*s%s%s",
                     settings_place(file->path, yaml_file_line(file)).text, BYTES_TEXT(group),
                     group.size > 0 ? ": " : "", yaml_file_expect_map(yaml_file_text(file)));
}

/* Takes the latest event as the start of the map of `group`, which is empty for the whole file. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the table's keys have dots */
static enum hr_status read_map(struct config *config, struct bytes group, struct hr_error *err)
{
    if (yaml_file_is_null(&config->file))
        return HR_OK;
    if (config->file.event.type != YAML_MAPPING_START_EVENT)
        return refuse_as_map(&config->file, group, err);
    for (;;) {
        enum hr_status status = yaml_file_advance(&config->file, err);
        if (status != HR_OK || config->file.event.type == YAML_MAPPING_END_EVENT)
            return status;
        struct mention key;
        status = read_key(config, group, &key, err);
        if (status == HR_OK)
            status = yaml_file_advance(&config->file, err);
        if (status == HR_OK)
            status = key.row->key[key.size] == '.' ? read_map(config, mention_name(key), err)
                                                   : read_value(config, key, err);
        if (status != HR_OK)
            return status;
    }
}

static enum hr_status read_document(struct yaml_file *file, struct hr_error *err)
{
    return read_map(CONTAINER_OF(file, struct config, file), (struct bytes){0}, err);
}

enum hr_status settings_read_yaml(struct settings_loader *loader, const char *path,
                                  struct hr_error *err)
{
    struct config config = {.loader = loader, .file.path = path};
    enum hr_status status = yaml_file_read(&config.file, "--config", read_document, err);
    free(config.mentions);
    return status;
}
