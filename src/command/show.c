#include "command/show.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { COLUMNS_MAX = 16, GAP = 2 };

struct show_text show_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct show_text out;
    double size = (double)bytes / KIB;
    size_t unit = 0;
    for (; size >= KIB; unit++)
        size /= KIB;
    if (bytes < KIB)
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
    else
        (void)snprintf(out.text, sizeof out.text, "%.1f %s", size, units[unit]);
    return out;
}

/* Such as "2d 3h 5s", which a flag would accept. */
static struct show_text format_duration(uint64_t us)
{
    static const uint64_t steps_us[] = {86400 * SECOND_US, 3600 * SECOND_US, 60 * SECOND_US, 1};
    struct show_text out = {"0s"};
    size_t used = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps_us); us %= steps_us[i++])
        if (us >= steps_us[i])
            used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%.12s",
                                     used > 0 ? " " : "",
                                     units_format_duration(us - us % steps_us[i]).text);
    return out;
}

struct show_text show_time(uint64_t us)
{
    struct show_text out = {"?"};
    time_t seconds = (time_t)(us / SECOND_US);
    struct tm parts;
    if (gmtime_r(&seconds, &parts) != NULL)
        (void)strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

static struct show_text format_percent(double percent)
{
    struct show_text out;
    (void)snprintf(out.text, sizeof out.text, "%.1f%%", percent);
    return out;
}

void show_escaped(struct buffer *out, struct bytes text)
{
    size_t room = 4 * text.size + 5;
    char *end = document_checked(buffer_extend(out, room));
    out->size -= room - text_escape(end, room, text);
}

static void add_escaped(struct buffer *cell, const char *text)
{
    show_escaped(cell, bytes_of_text(text));
}

static void add_value(struct buffer *cell, struct json_object *value)
{
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++) {
            add_escaped(cell, i > 0 ? "," : "");
            const char *item = json_object_get_string(json_object_array_get_idx(value, i));
            add_escaped(cell, item != NULL ? item : "-");
        }
    } else if (json_object_is_type(value, json_type_object)) {
        struct json_object_iterator at = json_object_iter_begin(value);
        struct json_object_iterator end = json_object_iter_end(value);
        for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
            add_escaped(cell, cell->size > 0 ? ", " : "");
            add_escaped(cell, json_object_iter_peek_name(&at));
            add_escaped(cell, "=");
            struct json_object *option = json_object_iter_peek_value(&at);
            add_escaped(cell, option != NULL ? json_object_get_string(option) : "unlimited");
        }
    } else {
        add_escaped(cell, json_object_get_string(value));
    }
}

/* Replaces `cell` with terminated text. */
static void format_cell(struct json_object *object, const struct field *field, struct buffer *cell)
{
    struct json_object *value = json_object_object_get(object, field->key);
    uint64_t number = json_object_get_uint64(value);
    cell->size = 0;
    if (field->format == AS_SIZE)
        add_escaped(cell, value != NULL ? show_size(number).text : "unlimited");
    else if (field->format == AS_DURATION)
        add_escaped(cell, value != NULL ? format_duration(number).text : "unlimited");
    else if (field->format == AS_INTERVAL)
        add_escaped(cell, value != NULL ? format_duration(number).text : "");
    else if (field->format == AS_TIME)
        add_escaped(cell, value != NULL ? show_time(number).text : "never");
    else if (field->format == AS_PERCENT)
        add_escaped(cell, format_percent(json_object_get_double(value)).text);
    else if (value != NULL)
        add_value(cell, value);
    if (cell->size == 0)
        add_escaped(cell, "-");
}

/* In a terminal's columns. The text has been escaped, and so is UTF-8. */
static size_t width_of(struct bytes text)
{
    size_t width = 0;
    uint32_t character;
    for (size_t length; (length = text_decode(text, &character)) > 0;) {
        width += (size_t)abs(wcwidth((wchar_t)character));
        text = (struct bytes){text.data + length, text.size - length};
    }
    return width;
}

/* Row 0 has the titles. */
static void format_table_cell(struct json_object *array, size_t row, const struct field *column,
                              struct buffer *cell)
{
    if (row > 0) {
        format_cell(json_object_array_get_idx(array, row - 1), column, cell);
        return;
    }
    cell->size = 0;
    add_escaped(cell, column->title);
    for (size_t i = 0; i < cell->size; i++)
        cell->data[i] = (uint8_t)toupper(cell->data[i]);
}

static void print_table(struct json_object *array, const struct field *columns)
{
    /* wcwidth() knows only the characters of the locale, and ours are UTF-8 whatever it is. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    size_t row_count = 1 + json_object_array_length(array);
    size_t widths[COLUMNS_MAX] = {0};
    struct buffer cell = {0};
    for (size_t i = 0; columns[i].title != NULL; i++) {
        assert(i < COLUMNS_MAX);
        for (size_t row = 0; row < row_count; row++) {
            format_table_cell(array, row, &columns[i], &cell);
            size_t width = width_of(buffer_bytes(&cell));
            widths[i] = MAX(widths[i], width);
        }
    }
    for (size_t row = 0; row < row_count; row++) {
        size_t owed = 0; /* spaces, which a line does not end in */
        for (size_t i = 0; columns[i].title != NULL; i++) {
            format_table_cell(array, row, &columns[i], &cell);
            size_t spare = widths[i] - width_of(buffer_bytes(&cell));
            bool to_right = columns[i].format >= AS_NUMBER && columns[i].format <= AS_DURATION;
            (void)printf("%*s%s", (int)(owed + (to_right ? spare : 0)), "", (char *)cell.data);
            owed = GAP + (to_right ? 0 : spare);
        }
        (void)putchar('\n');
    }
    buffer_free(&cell);
}

void show_table(const struct call *call, struct json_object *array, const struct field *columns)
{
    if (call->json) {
        document_print(array);
        return;
    }
    print_table(array, columns);
    json_object_put(array);
}

void show_record(const struct call *call, struct json_object *object, const struct field *fields,
                 const char *table_key, const struct field *columns)
{
    if (call->json) {
        document_print(object);
        return;
    }
    size_t width = 0;
    for (const struct field *field = fields; field->title != NULL; field++)
        width = MAX(width, strlen(field->title));
    struct buffer cell = {0};
    for (const struct field *field = fields; field->title != NULL; field++) {
        format_cell(object, field, &cell);
        (void)printf("%-*s%s\n", (int)(width + GAP), field->title, (char *)cell.data);
    }
    buffer_free(&cell);
    show_further_table(call, object, table_key, columns);
}

void show_further_table(const struct call *call, struct json_object *object, const char *table_key,
                        const struct field *columns)
{
    struct json_object *array =
        table_key != NULL && !call->json ? json_object_object_get(object, table_key) : NULL;
    if (array != NULL && json_object_array_length(array) > 0) {
        (void)putchar('\n');
        print_table(array, columns);
    }
    json_object_put(object);
}
