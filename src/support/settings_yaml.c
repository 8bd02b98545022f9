/* Settings from a YAML file.
 *
 * The file is read event by event and refused at the first thing that the table does not know, so
 * neither deep nesting nor aliases can cost time or memory. */
#include "support/settings_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/units.h"

#define FILE_BYTES_MAX MIB
enum { SHOWN_PATH_BYTES_MAX = 128 };

/* A key or a group of keys that the file has named: the first `size` bytes of a row's key. */
struct mention {
    const struct setting *row;
    size_t size;
    size_t line;
};

struct config {
    struct settings_loader *loader;
    const char *path;
    struct buffer content;
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
    struct mention *mentions;
    size_t mention_count, mention_capacity;
    size_t secret_line; /* of the latest secret, or 0 */
};

static struct settings_text place_at(const struct config *config, size_t line)
{
    size_t size = strlen(config->path);
    size_t cut = size > SHOWN_PATH_BYTES_MAX ? size - SHOWN_PATH_BYTES_MAX : 0;
    struct settings_text place;
    (void)snprintf(place.text, sizeof place.text, "%s%s:%zu", cut > 0 ? "..." : "",
                   config->path + cut, line);
    return place;
}

static size_t event_line(const struct config *config)
{
    return config->event.start_mark.line + 1;
}

static enum hr_status refuse(const struct config *config, size_t line, const char *cause,
                             struct hr_error *err)
{
    return error_set(err, HR_INVALID_ARGUMENT, "%s: %s", place_at(config, line).text, cause);
}

/* libyaml's messages are fixed strings, which quote nothing from the file. */
static enum hr_status syntax_error(const struct config *config, struct hr_error *err)
{
    const yaml_parser_t *parser = &config->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(err);
    size_t line = parser->problem_mark.line + 1;
    char hint[96] = "";
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, config->content.size); i++)
            line += config->content.data[i] == '\n';
        (void)snprintf(hint, sizeof hint, "; save the file as UTF-8 text");
    } else if (parser->buffer.pointer != NULL && *parser->buffer.pointer == '\t') {
        (void)snprintf(hint, sizeof hint, "; indent with spaces, not tabs");
    } else if (parser->buffer.pointer != NULL && *parser->buffer.pointer == '`') {
        (void)snprintf(hint, sizeof hint, "; remove a Markdown fence, or quote a value with a `");
    } else if (parser->context != NULL && parser->context_mark.line + 1 != line) {
        (void)snprintf(hint, sizeof hint, " %s from line %zu", parser->context,
                       parser->context_mark.line + 1);
    }
    return error_set(err, HR_INVALID_ARGUMENT, "%s: invalid YAML: %s%s",
                     place_at(config, line).text, parser->problem, hint);
}

static bool has_anchor_or_tag(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return event->data.scalar.anchor != NULL || event->data.scalar.tag != NULL;
    if (event->type == YAML_MAPPING_START_EVENT)
        return event->data.mapping_start.anchor != NULL || event->data.mapping_start.tag != NULL;
    return event->type == YAML_ALIAS_EVENT;
}

static enum hr_status advance(struct config *config, struct hr_error *err)
{
    yaml_event_delete(&config->event);
    if (!yaml_parser_parse(&config->parser, &config->event))
        return syntax_error(config, err);
    if (has_anchor_or_tag(&config->event))
        return refuse(config, event_line(config),
                      "anchors, aliases and tags are not supported; "
                      "quote a value that starts with &, * or !",
                      err);
    return HR_OK;
}

static struct bytes scalar_text(const yaml_event_t *event)
{
    return (struct bytes){event->data.scalar.value, event->data.scalar.length};
}

static bool is_null(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT || event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)event->data.scalar.value;
    return text[0] == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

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
                             place_at(config, mention.line).text, BYTES_TEXT(mention_name(mention)),
                             config->mentions[i].line);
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
    size_t line = event_line(config);
    if (config->event.type != YAML_SCALAR_EVENT)
        return refuse(config, line, "expected a key", err);
    struct bytes own = scalar_text(&config->event);
    if (memchr(own.data, '\0', own.size) != NULL)
        return refuse(config, line, "a key holds a control character", err);
    struct settings_text joined;
    (void)snprintf(joined.text, sizeof joined.text, "%.*s%s%.*s", BYTES_TEXT(group),
                   group.size > 0 ? "." : "", BYTES_TEXT(own));
    struct bytes name = bytes_of_text(joined.text);

    *out = (struct mention){find_row(config->loader->table, name), name.size, line};
    if (out->row != NULL)
        return note_mention(config, *out, err);
    /* In {password: one,two} the rest of the secret looks like a key. */
    if (line == config->secret_line)
        return refuse(config, line, "unknown key after a secret; quote a value that has commas",
                      err);
    settings_explain_unknown_key(config->loader->table, name, place_at(config, line).text, err);
    return HR_INVALID_ARGUMENT;
}

static enum hr_status read_several(struct config *config, struct mention key, const char *place,
                                   struct hr_error *err)
{
    struct buffer joined = {0};
    enum hr_status status;
    while ((status = advance(config, err)) == HR_OK && config->event.type == YAML_SCALAR_EVENT) {
        struct bytes item = scalar_text(&config->event);
        buffer_put(&joined, ",", joined.size > 0);
        buffer_put(&joined, item.data, item.size);
    }
    if (status == HR_OK && config->event.type != YAML_SEQUENCE_END_EVENT)
        status = refuse(config, event_line(config), "expected a list of plain values", err);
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
    struct settings_text place = place_at(config, key.line);
    if (key.row->several && config->event.type == YAML_SEQUENCE_START_EVENT)
        return read_several(config, key, place.text, err);
    if (config->event.type != YAML_SCALAR_EVENT)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "%s: %s: expected one value, not a list or a map; "
                         "quote a value that starts with [ or {",
                         place.text, key.row->key);
    if (key.row->secret)
        config->secret_line = config->event.end_mark.line + 1;
    struct bytes text = is_null(&config->event) ? (struct bytes){0} : scalar_text(&config->event);
    return settings_assign(config->loader, key.row, text, place.text, err);
}

static enum hr_status refuse_as_map(const struct config *config, struct bytes group,
                                    struct hr_error *err)
{
    /* Text pasted from a web page has these, and nobody can see them. */
    bool no_break_space = config->event.type == YAML_SCALAR_EVENT &&
                          strstr((const char *)config->event.data.scalar.value, ":\u00a0") != NULL;
    return error_set(
        err, HR_INVALID_ARGUMENT, "%s: %.*s%sexpected lines of the form \"key: value\"%s",
        place_at(config, event_line(config)).text, BYTES_TEXT(group), group.size > 0 ? ": " : "",
        no_break_space ? ", but a no-break space follows the colon" : "");
}

/* Takes the latest event as the start of the map of `group`, which is empty for the whole file. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the table's keys have dots */
static enum hr_status read_map(struct config *config, struct bytes group, struct hr_error *err)
{
    if (is_null(&config->event))
        return HR_OK;
    if (config->event.type != YAML_MAPPING_START_EVENT)
        return refuse_as_map(config, group, err);
    for (;;) {
        enum hr_status status = advance(config, err);
        if (status != HR_OK || config->event.type == YAML_MAPPING_END_EVENT)
            return status;
        struct mention key;
        status = read_key(config, group, &key, err);
        if (status == HR_OK)
            status = advance(config, err);
        if (status == HR_OK)
            status = key.row->key[key.size] == '.' ? read_map(config, mention_name(key), err)
                                                   : read_value(config, key, err);
        if (status != HR_OK)
            return status;
    }
}

static enum hr_status read_stream(struct config *config, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (bool first = true; status == HR_OK && config->event.type != YAML_STREAM_END_EVENT;) {
        status = advance(config, err);
        if (status != HR_OK || config->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!first)
            return refuse(config, event_line(config),
                          "a second document starts here; the file may hold only one", err);
        first = false;
        status = advance(config, err);
        if (status == HR_OK)
            status = read_map(config, (struct bytes){0}, err);
    }
    return status;
}

/* Does not ask for the size, so that a pipe works too. */
static enum hr_status read_file(const char *path, struct buffer *out, struct hr_error *err)
{
    if (!buffer_reserve(out, FILE_BYTES_MAX + 1))
        return error_no_memory(err);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_system(err, errno, "--config: open \"%.256s\"", path);
    out->size = fread(out->data, 1, FILE_BYTES_MAX + 1, file);
    enum hr_status status = HR_OK;
    if (ferror(file))
        status = error_system(err, errno, "--config: read \"%.256s\"", path);
    else if (out->size > FILE_BYTES_MAX)
        status = error_set(err, HR_TOO_LARGE, "--config: \"%.256s\" is larger than %s", path,
                           units_format_size(FILE_BYTES_MAX).text);
    (void)fclose(file);
    return status;
}

enum hr_status settings_read_yaml(struct settings_loader *loader, const char *path,
                                  struct hr_error *err)
{
    struct config config = {.loader = loader, .path = path};
    if (!yaml_parser_initialize(&config.parser))
        return error_no_memory(err);
    enum hr_status status = read_file(path, &config.content, err);
    if (status == HR_OK) {
        yaml_parser_set_input_string(&config.parser, config.content.data, config.content.size);
        status = read_stream(&config, err);
    }
    yaml_event_delete(&config.event);
    yaml_parser_delete(&config.parser);
    buffer_free(&config.content);
    free(config.mentions);
    return status;
}
