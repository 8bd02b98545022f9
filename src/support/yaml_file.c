#include "support/yaml_file.h"

#include <strings.h>

#include "base/text.h"

size_t yaml_file_line(const struct yaml_file *file)
{
    return file->event.start_mark.line + 1;
}

struct bytes yaml_file_text(const struct yaml_file *file)
{
    if (file->event.type != YAML_SCALAR_EVENT)
        return (struct bytes){0};
    return (struct bytes){file->event.data.scalar.value, file->event.data.scalar.length};
}

bool yaml_file_is_null(const struct yaml_file *file)
{
    const yaml_event_t *event = &file->event;
    if (event->type != YAML_SCALAR_EVENT || event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)event->data.scalar.value;
    return text[0] == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

#define EXPECT_MAP "expected lines of the form \"key: value\""
#define NO_BREAK_SPACE "a no-break space follows the colon"

static bool contains(struct bytes text, const char *part)
{
    return text.size > 0 && memmem(text.data, text.size, part, strlen(part)) != NULL;
}

/* Text pasted from a web page has these, and nobody can see them. */
static bool has_no_break_space(struct bytes text)
{
    return contains(text, ":\u00a0");
}

const char *yaml_file_expect_map(struct bytes text)
{
    return has_no_break_space(text) ? EXPECT_MAP ", but " NO_BREAK_SPACE : EXPECT_MAP;
}

/* Empty for line 0. */
static struct bytes line_at(const struct yaml_file *file, size_t line)
{
    struct bytes rest = buffer_bytes(&file->content);
    struct bytes text = {0};
    for (size_t i = 0; i < line; i++)
        text = text_cut(&rest, '\n');
    return text;
}

/* libyaml's messages are fixed strings, which quote nothing from the file. */
static enum hr_status syntax_error(const struct yaml_file *file, struct hr_error *err)
{
    const yaml_parser_t *parser = &file->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(err);
    size_t line = parser->problem_mark.line + 1;
    char hint[96] = "";
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, file->content.size); i++)
            line += file->content.data[i] == '\n';
        (void)snprintf(hint, sizeof hint, "; save the file as UTF-8 text");
    } else if (parser->buffer.pointer != NULL && *parser->buffer.pointer == '\t') {
        (void)snprintf(hint, sizeof hint, "; indent with spaces, not tabs");
    } else if (parser->buffer.pointer != NULL && *parser->buffer.pointer == '`') {
        (void)snprintf(hint, sizeof hint, "; remove a Markdown fence, or quote a value with a `");
    } else if (has_no_break_space(line_at(file, line - 1))) {
        (void)snprintf(hint, sizeof hint, "; in the line before, " NO_BREAK_SPACE);
    } else if (parser->context != NULL && strstr(parser->context, "flow") != NULL &&
               contains(line_at(file, line), "${")) {
        (void)snprintf(hint, sizeof hint, "; between brackets or braces, quote a value with ${");
    } else if (parser->context != NULL && parser->context_mark.line + 1 != line) {
        (void)snprintf(hint, sizeof hint, " %s from line %zu", parser->context,
                       parser->context_mark.line + 1);
    }
    return error_set(err, HR_INVALID_ARGUMENT, "%s: invalid YAML: %s%s",
                     settings_place(file->path, line).text, parser->problem, hint);
}

static bool has_anchor_or_tag(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return event->data.scalar.anchor != NULL || event->data.scalar.tag != NULL;
    if (event->type == YAML_MAPPING_START_EVENT)
        return event->data.mapping_start.anchor != NULL || event->data.mapping_start.tag != NULL;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return event->data.sequence_start.anchor != NULL || event->data.sequence_start.tag != NULL;
    return event->type == YAML_ALIAS_EVENT;
}

enum hr_status yaml_file_advance(struct yaml_file *file, struct hr_error *err)
{
    yaml_event_delete(&file->event);
    if (!yaml_parser_parse(&file->parser, &file->event))
        return syntax_error(file, err);
    if (has_anchor_or_tag(&file->event))
        return yaml_file_refuse(file, yaml_file_line(file),
                                "anchors, aliases and tags are not supported; "
                                "quote a value that starts with &, * or !",
                                err);
    return HR_OK;
}

enum hr_status yaml_file_read(struct yaml_file *file, const char *what,
                              enum hr_status (*read)(struct yaml_file *file, struct hr_error *err),
                              struct hr_error *err)
{
    if (!yaml_parser_initialize(&file->parser))
        return error_no_memory(err);
    enum hr_status status = settings_read_file(file->path, &file->content, err);
    if (status == HR_OK)
        yaml_parser_set_input_string(&file->parser, file->content.data, file->content.size);
    else
        error_prefix(err, "%s", what);
    for (bool first = true; status == HR_OK && file->event.type != YAML_STREAM_END_EVENT;) {
        status = yaml_file_advance(file, err);
        if (status != HR_OK || file->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        status = first
                     ? yaml_file_advance(file, err)
                     : yaml_file_refuse(file, yaml_file_line(file),
                                        "a second document starts here; the file may hold only one",
                                        err);
        first = false;
        if (status == HR_OK)
            status = read(file, err);
    }
    yaml_event_delete(&file->event);
    yaml_parser_delete(&file->parser);
    buffer_free(&file->content);
    return status;
}
