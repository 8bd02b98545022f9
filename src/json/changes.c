#include "json/changes.h"

#include <inttypes.h>
#include <stdio.h>

#include "json/pairs.h"
#include "json/permissions.h"
#include "json/writer.h"

#define U32(name) OPTIONAL(name, &shape_u32)
#define U64(name) OPTIONAL(name, &shape_u64)
#define TEXT(name) OPTIONAL(name, &shape_text)

// clang-format off
static const struct shape hex = {SHAPE_TEXT, "Hex128", .about = "128 bits as 32 hex digits."};

#define BODY \
    U32("stream_id"), U64("stream_created_op"), U32("topic_id"), U64("topic_created_op"), \
    U32("user_id"), U64("user_created_at"), U64("created_at"), U32("group_id"), U32("member_id"), \
    U32("partition_id"), U32("partitions_count"), U32("consumer_groups_count"), \
    U32("members_count"), U64("session"), U64("expiry"), U64("requested_op"), TEXT("reason"), \
    TEXT("name"), TEXT("username"), OPTIONAL("status", &shape_user_status), \
    OPTIONAL("client_id", &hex), OPTIONAL("partition_ids", ARRAY_OF(&shape_u32)), \
    OPTIONAL("removed_partition_ids", ARRAY_OF(&shape_u32)), \
    NULLABLE("permissions", &shape_permissions), NULLABLE("options", &shape_options), \
    OPTIONAL("options_unreadable", &shape_bool), \
    OPTIONAL("body", &shape_base64, "In place of the fields, if the kind is unknown.")

static const struct shape record_shape = SHAPE_OF_OBJECT("ChangeRecord",
    REQUIRED("op", &shape_u64), REQUIRED("ordinal", &shape_u32), REQUIRED("checksum", &hex),
    REQUIRED("timestamp", &shape_u64), U32("actor_user_id"), REQUIRED("group", &shape_text),
    REQUIRED("kind", &shape_text, "Says which of the fields below it has."), BODY);

static const struct shape item_shape = SHAPE_OF_OBJECT("CurrentItem",
    REQUIRED("group", &shape_text, "Says which of the fields below it has."), BODY);

static const struct shape statuses = SHAPE_OF_WORDS("ok", "behind", "expired", "reset");
static const struct shape phases = SHAPE_OF_WORDS("changes", "current");

const struct shape shape_change_page = SHAPE_OF_OBJECT("ChangePage",
    REQUIRED("status", &statuses), REQUIRED("phase", &phases), NULLABLE("log_id", &hex),
    REQUIRED("oldest_op", &shape_u64), REQUIRED("retained_since", &shape_u64),
    REQUIRED("head_op", &shape_u64), NULLABLE("next", &shape_text, "For `after`."),
    REQUIRED("has_more", &shape_bool), REQUIRED("records", ARRAY_OF(&record_shape)),
    REQUIRED("items", ARRAY_OF(&item_shape)),
    NULLABLE("current_page_token", &shape_text, "For `current_after`."));
// clang-format on

static void put_hex(struct buffer *out, const char *key, struct u128 value)
{
    char text[33];
    (void)snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, value.high, value.low);
    json_put_string(out, key, text);
}

static void put_name_or_code(struct buffer *out, const char *key, const char *name, uint8_t code)
{
    char digits[4];
    (void)snprintf(digits, sizeof digits, "%u", code);
    json_put_string(out, key, name != NULL ? name : digits);
}

static void put_permissions(struct buffer *out, const char *key, struct bytes encoded)
{
    struct permissions permissions = {0};
    if (encoded.size > 0 && permissions_decode(encoded, &permissions, NULL) != HR_OK)
        out->failed = true; /* they were checked, so it is for lack of memory */
    json_put_permissions(out, key, encoded.size > 0 ? &permissions : NULL);
    permissions_free(&permissions);
}

static bool is_present(enum change_field_type type, const struct change_body *body)
{
    return (type != CHANGE_EXPIRY || body->expiry != 0) &&
           (type != CHANGE_REQUESTED_OP || body->has_requested_op) &&
           (type != CHANGE_OPTIONAL_MEMBER || body->has_member_id);
}

static void put_field(struct buffer *out, const struct change_field *field,
                      const struct change *change)
{
    const struct change_body *body = &change->body;
    switch (field->type) {
    case CHANGE_U32:
    case CHANGE_U64:
    case CHANGE_EXPIRY:
    case CHANGE_REQUESTED_OP:
    case CHANGE_OPTIONAL_MEMBER:
        if (is_present(field->type, body))
            json_put_number(out, field->name, change_field_number(field, body));
        break;
    case CHANGE_STATUS:
        json_put_string(out, field->name, shape_user_status.words[body->status - 1]);
        break;
    case CHANGE_REASON:
        json_put_string(out, field->name, change_reason_name(change->kind, (uint32_t)body->reason));
        break;
    case CHANGE_CLIENT_ID:
        put_hex(out, field->name, body->client_id);
        break;
    case CHANGE_NAME:
        json_put_text(out, field->name, body->name);
        break;
    case CHANGE_PARTITION_IDS:
        json_begin_array(out, field->name);
        for (size_t at = 0; at < body->partition_ids.size; at += sizeof(uint32_t))
            json_put_number(out, NULL, load_u32(body->partition_ids.data + at));
        json_end_array(out);
        break;
    case CHANGE_PERMISSIONS:
        put_permissions(out, field->name, body->permissions);
        break;
    case CHANGE_OPTIONS:
        if (body->options_unreadable) {
            json_put_null(out, field->name);
            json_put_bool(out, "options_unreadable", true);
        } else {
            json_put_options(out, field->name, body->options, body->derived_options);
        }
    }
}

static void put_decoded(struct buffer *out, const struct change *change, bool is_item)
{
    bool is_known = change->is_known;
    json_begin_object(out, NULL);
    if (!is_item) {
        json_put_number(out, "op", change->op);
        json_put_number(out, "ordinal", change->ordinal);
        put_hex(out, "checksum", change->checksum);
        json_put_number(out, "timestamp", change->timestamp);
    }
    if (!is_item && change->has_actor)
        json_put_number(out, "actor_user_id", change->actor_user_id);
    put_name_or_code(out, "group", is_known ? change_group_name(change->group) : NULL,
                     change->group);
    if (!is_item)
        put_name_or_code(out, "kind", is_known ? change_kind_name(change->kind) : NULL,
                         change->kind);
    const struct change_field *field = NULL;
    for (size_t i = 0; is_known && (field = change_field(change->group, change->kind, i)); i++)
        put_field(out, field, change);
    if (!is_known)
        json_put_base64(out, "body", change->encoded_body);
    json_end_object(out);
}

static bool decode_and_put(struct buffer *out, struct change change, bool is_item)
{
    if (is_item)
        change.kind = CHANGE_ITEM;
    if (!change_decode_body(&change, is_item))
        return false;
    put_decoded(out, &change, is_item);
    return true;
}

bool json_put_change_record(struct buffer *out, const struct change *record)
{
    return decode_and_put(out, *record, false);
}

bool json_put_change_item(struct buffer *out, const struct change *item)
{
    return decode_and_put(out, *item, true);
}

bool json_put_change_page(struct buffer *out, const struct change_page *page)
{
    size_t start = out->size;
    json_begin_object(out, NULL);
    json_put_string(out, "status", statuses.words[page->status]);
    json_put_string(out, "phase", phases.words[page->phase]);
    if (page->has_log_id)
        put_hex(out, "log_id", page->log_id);
    else
        json_put_null(out, "log_id");
    json_put_number(out, "oldest_op", page->oldest_op);
    json_put_number(out, "retained_since", page->retained_since);
    json_put_number(out, "head_op", page->head_op);
    json_put_string(out, "next", page->has_next ? change_cursor_format(&page->next).text : NULL);
    json_put_bool(out, "has_more", page->has_more);
    json_put_string(out, "current_page_token",
                    page->has_token ? page_token_format(&page->token).text : NULL);

    bool has_items = page->phase == HR_PHASE_CURRENT;
    json_begin_array(out, has_items ? "records" : "items");
    json_end_array(out);
    json_begin_array(out, has_items ? "items" : "records");
    struct reader entries = reader_of(page->entries);
    for (struct change change; change_page_next(page, &entries, &change);)
        put_decoded(out, &change, has_items);
    json_end_array(out);
    json_end_object(out);
    if (entries.failed)
        out->size = start;
    return !entries.failed;
}
