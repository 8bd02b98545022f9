#include "server/http/url.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"

static int digit_of(uint8_t c)
{
    return isdigit(c) ? c - '0' : tolower(c) - 'a' + 10;
}

static bool decode(struct bytes *text, bool plus_is_space)
{
    uint8_t *data = (uint8_t *)text->data;
    size_t size = 0;
    for (size_t at = 0; at < text->size; at++) {
        uint8_t c = plus_is_space && data[at] == '+' ? ' ' : data[at];
        if (c == '%') {
            if (at + 2 >= text->size || !isxdigit(data[at + 1]) || !isxdigit(data[at + 2]))
                return false;
            c = (uint8_t)(digit_of(data[at + 1]) << 4 | digit_of(data[at + 2]));
            at += 2;
        }
        data[size++] = c;
    }
    text->size = size;
    return true;
}

bool url_split(char *text, struct url *out)
{
    *out = (struct url){0};
    struct bytes path = bytes_of_text(text);
    struct bytes rest = path;
    path = text_cut(&rest, '?');
    out->query = rest;
    if (path.size == 0 || path.data[0] != '/')
        return true;
    bool ends_with_slash = path.data[path.size - 1] == '/';
    text_cut(&path, '/');
    size_t count = 0;
    for (; path.size > 0 && count < URL_SEGMENTS_MAX; count++) {
        out->segments[count] = text_cut(&path, '/');
        if (!decode(&out->segments[count], false))
            return false;
    }
    out->segment_count = path.size > 0 || ends_with_slash ? 0 : count;
    return true;
}

/* What does not look like its shape stays a string, for shape_check() to refuse. */
static struct json_object *typed(const struct shape *shape, struct bytes text)
{
    uint64_t number = 0;
    bool is_true = bytes_equal(text, bytes_of_text("true"));
    if (shape->kind == SHAPE_INTEGER && units_parse_count(text, &number) &&
        (text.size == 1 || text.data[0] != '0'))
        return json_object_new_uint64(number);
    if (shape->kind == SHAPE_BOOL && (is_true || bytes_equal(text, bytes_of_text("false"))))
        return json_object_new_boolean(is_true);
    return json_object_new_string_len(text.size > 0 ? (const char *)text.data : "", (int)text.size);
}

static const struct shape_member *find_member(const struct shape *shape, struct bytes name)
{
    SHAPE_EACH (member, shape)
        if (bytes_equal(name, bytes_of_text(member->name)))
            return member;
    return NULL;
}

enum hr_status url_read_query(struct bytes query, const struct shape *shape, bool is_strict,
                              struct json_object **out, const char **field, struct hr_error *err)
{
    *out = json_object_new_object();
    if (*out == NULL)
        return error_no_memory(err);
    while (query.size > 0) {
        struct bytes value = text_cut(&query, '&');
        struct bytes key = text_cut(&value, '=');
        if (!decode(&key, true) || !decode(&value, true))
            return error_set(err, HR_MALFORMED, "the query has a bad %%-escape");
        const struct shape_member *member = find_member(shape, key);
        if (member == NULL && is_strict)
            return error_set(err, HR_MALFORMED, "the query has an unknown key");
        if (member == NULL)
            continue;
        if (json_get(*out, member->name) != NULL) {
            *field = member->name;
            return error_set(err, HR_MALFORMED, "%s is given twice", member->name);
        }
        struct json_object *given = typed(member->shape, value);
        if (given == NULL || json_object_object_add(*out, member->name, given) != 0) {
            json_object_put(given);
            return error_no_memory(err);
        }
    }
    return shape_check(shape, *out, field, err);
}

struct reference url_reference(struct bytes text)
{
    uint64_t id = 0;
    if (units_parse_count(text, &id) && id <= UINT32_MAX)
        return (struct reference){.id = (uint32_t)id};
    return (struct reference){.name = text};
}
