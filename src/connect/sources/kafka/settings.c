#include "connect/sources/kafka/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

#define FILE_BYTES_MAX (256 * KIB)

/* Leaves a spare byte after it. */
static enum hr_status read_file(const char *path, struct buffer *out, struct hr_error *err)
{
    if (!buffer_reserve(out, FILE_BYTES_MAX + 1))
        return error_no_memory(err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0 && out->size <= FILE_BYTES_MAX) {
        got = read(fd, out->data + out->size, FILE_BYTES_MAX + 1 - out->size);
        out->size += got > 0 ? (size_t)got : 0;
    }
    if (got < 0)
        (void)error_system(err, errno, "read the properties file");
    if (fd >= 0)
        close(fd);
    if (got > 0)
        error_format(err, HR_INVALID_ARGUMENT, "the properties file is larger than 256 KiB");
    if (got != 0 && err != NULL)
        err->status = HR_INVALID_ARGUMENT;
    return got == 0 ? HR_OK : HR_INVALID_ARGUMENT;
}

/* Rewrites each line in place as a terminated KEY=VALUE, and adds it at `*next`. */
static enum hr_status cut_lines(struct buffer *file, const char ***next, struct hr_error *err)
{
    struct bytes rest = buffer_bytes(file);
    for (size_t number = 1; rest.size > 0; number++) {
        char *line = (char *)file->data + (rest.data - file->data);
        struct bytes value = text_cut(&rest, '\n');
        value.size -= value.size > 0 && value.data[value.size - 1] == '\r';
        value = text_trim(value);
        if (value.size == 0 || value.data[0] == '#')
            continue;
        if (memchr(value.data, '=', value.size) == NULL ||
            memchr(value.data, 0, value.size) != NULL)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "line %zu of the properties file is not KEY=VALUE", number);
        struct bytes key = text_trim(text_cut(&value, '='));
        value = text_trim(value);
        memmove(line, key.data, key.size);
        line[key.size] = '=';
        if (value.size > 0)
            memmove(line + key.size + 1, value.data, value.size);
        line[key.size + 1 + value.size] = '\0';
        *(*next)++ = line;
    }
    return HR_OK;
}

static void add_list(const struct settings_list *list, const char ***next)
{
    for (size_t i = 0; i < list->count; i++)
        *(*next)++ = list->items[i];
    *(*next)++ = NULL;
}

enum hr_status kafka_options_load(struct kafka_options *options,
                                  const struct kafka_settings *settings, struct hr_error *err)
{
    *options = (struct kafka_options){.sync = {
                                          .struct_size = sizeof options->sync,
                                          .broker = settings->broker,
                                          .advertised_address = settings->advertised_address,
                                          .all = settings->all,
                                          .group = settings->group,
                                          .refresh_interval_us = settings->refresh_interval_us,
                                          .timeout_us = settings->timeout_us,
                                      }};
    enum hr_status status = settings->properties_file != NULL
                                ? read_file(settings->properties_file, &options->file, err)
                                : HR_OK;
    if (status != HR_OK)
        return status;
    size_t count = settings->include.count + settings->exclude.count + settings->properties.count;
    for (size_t i = 0; i < options->file.size; i++)
        count += options->file.data[i] == '=';
    const char **next = options->lists = calloc(count + 3, sizeof *options->lists);
    if (next == NULL)
        return error_no_memory(err);
    options->sync.include = next;
    add_list(&settings->include, &next);
    options->sync.exclude = next;
    add_list(&settings->exclude, &next);
    options->sync.properties = next;
    status = cut_lines(&options->file, &next, err);
    add_list(&settings->properties, &next);
    return status;
}

void kafka_options_free(struct kafka_options *options)
{
    if (options->file.data != NULL)
        explicit_bzero(options->file.data, options->file.size);
    buffer_free(&options->file);
    free(options->lists);
}

enum logger_level kafka_logger_level(enum hr_kafka_sync_level level)
{
    static const enum logger_level levels[] = {LOGGER_DEBUG, LOGGER_INFO, LOGGER_WARN,
                                               LOGGER_ERROR};
    return levels[level];
}
