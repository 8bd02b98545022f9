#include "command/name.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

static bool is_escape(const char *at)
{
    return at[0] == '\\' && (at[1] == '/' || at[1] == '@' || at[1] == '\\');
}

static bool parse_id(struct bytes word, uint64_t *out)
{
    return word.size > 1 && word.data[0] == '@' &&
           units_parse_count((struct bytes){word.data + 1, word.size - 1}, out);
}

static enum hr_status parse(const char *word, const char *end, const char *what, struct name *out,
                            struct hr_error *err)
{
    uint64_t id = 0;
    *out = (struct name){0};
    out->is_id = parse_id((struct bytes){(const uint8_t *)word, (size_t)(end - word)}, &id);
    if (out->is_id && id > UINT32_MAX)
        return error_set(err, HR_INVALID_ARGUMENT, "the %s's id is too large", what);
    out->id = (uint32_t)id;

    size_t size = 0;
    for (; word < end && size + 1 < sizeof out->text; word++) {
        word += is_escape(word);
        out->text[size++] = *word;
    }
    if (size == 0 || word < end || !text_is_utf8(bytes_of_text(out->text)))
        return error_set(err, HR_INVALID_ARGUMENT, "the %s's name must be 1 to 255 bytes of UTF-8",
                         what);
    return HR_OK;
}

enum hr_status name_parse(const char *word, const char *what, struct name *out,
                          struct hr_error *err)
{
    return parse(word, word + strlen(word), what, out, err);
}

enum hr_status name_parse_path(const char *word, struct name *stream, struct name *topic,
                               struct hr_error *err)
{
    const char *end = word;
    while (*end != '\0' && *end != '/')
        end += 1 + is_escape(end);
    *topic = (struct name){0};
    enum hr_status status = parse(word, end, "stream", stream, err);
    return status == HR_OK && *end == '/' ? name_parse(end + 1, "topic", topic, err) : status;
}

enum hr_status name_check_new(const struct name *name, struct hr_error *err)
{
    if (!name->is_id)
        return HR_OK;
    return error_set(err, HR_INVALID_ARGUMENT,
                     "%s is an id, and the server picks those; for such a name write '\\%s'",
                     name->text, name->text);
}

static char *write_name(char *out, struct hr_ref ref, bool is_stream)
{
    if (ref.name == NULL)
        return out + sprintf(out, "@%" PRIu32, ref.id);
    uint64_t id;
    if (parse_id(bytes_of_text(ref.name), &id))
        *out++ = '\\';
    for (size_t i = 0; i < UINT8_MAX && ref.name[i] != '\0'; i++) {
        if (ref.name[i] == '\\' || (ref.name[i] == '/' && is_stream))
            *out++ = '\\';
        *out++ = ref.name[i];
    }
    return out;
}

struct name_path name_path(struct hr_ref stream, const struct hr_ref *topic)
{
    struct name_path path = {""};
    char *end = write_name(path.text, stream, true);
    if (topic != NULL) {
        *end = '/';
        write_name(end + 1, *topic, false);
    }
    return path;
}
