/* A YAML file of bounded size, read event by event. It may hold one document, and neither anchors
 * nor tags. Errors give "FILE:LINE", and quote nothing from the file. */
#pragma once

#include <yaml.h>

#include "base/buffer.h"
#include "support/settings_source.h"

struct yaml_file {
    const char *path;
    struct buffer content;
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
};

/* Calls `read` if the file has a document. The latest event is then the first of its value, and
 * `read` must make it the last. `what` is such as "--config", for a file that cannot be read. */
MUST_USE enum hr_status yaml_file_read(struct yaml_file *file, const char *what,
                                       enum hr_status (*read)(struct yaml_file *file,
                                                              struct hr_error *err),
                                       struct hr_error *err);

MUST_USE enum hr_status yaml_file_advance(struct yaml_file *file, struct hr_error *err);

/* Of the latest event. */
size_t yaml_file_line(const struct yaml_file *file);
struct bytes yaml_file_text(const struct yaml_file *file);
bool yaml_file_is_null(const struct yaml_file *file);

static inline enum hr_status yaml_file_refuse(const struct yaml_file *file, size_t line,
                                              const char *cause, struct hr_error *err)
{
    return error_set(err, HR_INVALID_ARGUMENT, "%s: %s", settings_place(file->path, line).text,
                     cause);
}

/* Says what is expected in place of `text`, which is empty for a list. */
const char *yaml_file_expect_map(struct bytes text);
