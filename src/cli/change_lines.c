/* The line for people is made from the JSON, so that the two cannot disagree. */
#include "cli/change_lines.h"

#include "command/show.h"
#include "json/changes.h"

static struct json_object *object_of(const struct hr_metadata *entry, bool is_item)
{
    struct change change = {.op = entry->op,
                            .ordinal = entry->ordinal,
                            .checksum = u128_of_public(entry->checksum),
                            .timestamp = entry->time_us,
                            .has_actor = entry->has_actor,
                            .actor_user_id = entry->actor_user_id,
                            .group = (uint8_t)entry->group,
                            .kind = (uint8_t)entry->kind,
                            .encoded_body = {entry->body, entry->body_size}};
    struct buffer text = {0};
    /* The client has checked the body, so only memory can be lacking. */
    bool is_sound = (is_item ? json_put_change_item : json_put_change_record)(&text, &change);
    buffer_put_u8(&text, '\0');
    struct json_object *object =
        is_sound && !text.failed ? json_tokener_parse((const char *)text.data) : NULL;
    buffer_free(&text);
    return document_checked(object);
}

static void add_word(struct buffer *out, const char *before, struct bytes word)
{
    buffer_put(out, before, strlen(before));
    show_escaped(out, word);
}

/* Text that a user chose is quoted. */
static void add_field(struct buffer *out, const char *key, struct json_object *value)
{
    bool is_name = strcmp(key, "name") == 0 || strcmp(key, "username") == 0;
    bool is_word = json_object_is_type(value, json_type_string) && !is_name;
    add_word(out, " ", bytes_of_text(key));
    add_word(out, "=", is_word ? json_text_of(value) : document_format(value));
}

static bool is_left_to_json(const char *key)
{
    static const char *const keys[] = {
        "op",      "ordinal",    "checksum",          "timestamp",        "group",
        "kind",    "created_at", "stream_created_op", "topic_created_op", "user_created_at",
        "options", "permissions"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

static void add_fields(struct buffer *out, struct json_object *object)
{
    JSON_EACH (field, object)
        if (!is_left_to_json(json_entry_key(field)))
            add_field(out, json_entry_key(field), json_entry_value(field));
    JSON_EACH (option, json_get(object, "options"))
        if (json_get_bool(json_entry_value(option), "explicit"))
            add_field(out, json_entry_key(option), json_get(json_entry_value(option), "value"));
}

void change_lines_add(struct printer *printer, const struct hr_metadata *entry,
                      const struct hr_u128 *log_id)
{
    struct buffer *out = &printer->pending;
    bool is_item = log_id == NULL;
    struct json_object *object = object_of(entry, is_item);
    if (printer->json) {
        if (!is_item) {
            struct hr_change_cursor cursor = {*log_id, entry->op, entry->checksum, entry->ordinal};
            put_text(object, "cursor", hr_change_cursor_format(&cursor).text);
        }
        document_add(out, object);
    } else {
        if (!is_item)
            add_word(out, "", bytes_of_text(show_time(entry->time_us).text));
        add_word(out, is_item ? "" : " ", json_get_text(object, is_item ? "group" : "kind"));
        add_fields(out, object);
    }
    buffer_put_u8(out, '\n');
    json_object_put(object);
}
