#include "model/changes.h"

#include "model/pairs.h"
#include "model/permissions.h"
#include "model/reference.h"

enum field {
    END,
    STREAM_ID,
    STREAM_OP,
    TOPIC_ID,
    TOPIC_OP,
    USER_ID,
    USER_TIME,
    CREATED_AT,
    GROUP_ID,
    MEMBER_ID,
    OWNER,
    PARTITION_ID,
    PARTITION_COUNT,
    GROUP_COUNT,
    MEMBER_COUNT,
    SESSION,
    EXPIRY,
    REQUESTED_OP,
    STATUS,
    REASON,
    CLIENT_ID,
    NAME,
    USERNAME,
    OWNED_IDS,
    REMOVED_IDS,
    PERMISSIONS,
    OPTIONS,
};

// clang-format off
#define NUMBER(name, type) {#name, type, offsetof(struct change_body, name)}

static const struct change_field fields[] = {
    [STREAM_ID] =       NUMBER(stream_id, CHANGE_U32),
    [STREAM_OP] =       NUMBER(stream_created_op, CHANGE_U64),
    [TOPIC_ID] =        NUMBER(topic_id, CHANGE_U32),
    [TOPIC_OP] =        NUMBER(topic_created_op, CHANGE_U64),
    [USER_ID] =         NUMBER(user_id, CHANGE_U32),
    [USER_TIME] =       NUMBER(user_created_at, CHANGE_U64),
    [CREATED_AT] =      NUMBER(created_at, CHANGE_U64),
    [GROUP_ID] =        NUMBER(group_id, CHANGE_U32),
    [MEMBER_ID] =       NUMBER(member_id, CHANGE_U32),
    [OWNER] =           NUMBER(member_id, CHANGE_OPTIONAL_MEMBER),
    [PARTITION_ID] =    NUMBER(partition_id, CHANGE_U32),
    [PARTITION_COUNT] = NUMBER(partitions_count, CHANGE_U32),
    [GROUP_COUNT] =     NUMBER(consumer_groups_count, CHANGE_U32),
    [MEMBER_COUNT] =    NUMBER(members_count, CHANGE_U32),
    [SESSION] =         NUMBER(session, CHANGE_U64),
    [EXPIRY] =          NUMBER(expiry, CHANGE_EXPIRY),
    [REQUESTED_OP] =    NUMBER(requested_op, CHANGE_REQUESTED_OP),
    [STATUS] =          NUMBER(status, CHANGE_STATUS),
    [REASON] =          NUMBER(reason, CHANGE_REASON),
    [CLIENT_ID] =       {"client_id", CHANGE_CLIENT_ID, 0},
    [NAME] =            {"name", CHANGE_NAME, 0},
    [USERNAME] =        {"username", CHANGE_NAME, 0},
    [OWNED_IDS] =       {"partition_ids", CHANGE_PARTITION_IDS, 0},
    [REMOVED_IDS] =     {"removed_partition_ids", CHANGE_PARTITION_IDS, 0},
    [PERMISSIONS] =     {"permissions", CHANGE_PERMISSIONS, 0},
    [OPTIONS] =         {"options", CHANGE_OPTIONS, 0},
};

#define STREAM STREAM_ID, STREAM_OP
#define TOPIC STREAM, TOPIC_ID, TOPIC_OP
#define USER USER_ID, USER_TIME

enum { FIELDS_MAX = 10, REASONS_MAX = 3 };

static const struct kind {
    uint8_t code, group;
    const char *name;
    uint8_t fields[FIELDS_MAX];
    const char *reasons[REASONS_MAX];
} kinds[] = {
    {1, 1, "stream_created", {STREAM, CREATED_AT, NAME, OPTIONS}, {0}},
    {2, 1, "stream_updated", {STREAM, CREATED_AT, NAME, OPTIONS}, {0}},
    {3, 1, "stream_deleted", {STREAM, CREATED_AT, NAME, REQUESTED_OP}, {0}},
    {10, 2, "topic_created", {TOPIC, CREATED_AT, NAME, PARTITION_COUNT, OPTIONS}, {0}},
    {11, 2, "topic_updated", {TOPIC, CREATED_AT, NAME, PARTITION_COUNT, OPTIONS}, {0}},
    {12, 2, "topic_deleted", {TOPIC, CREATED_AT, NAME, REQUESTED_OP}, {0}},
    {20, 3, "partitions_changed", {TOPIC, PARTITION_COUNT, REMOVED_IDS, REQUESTED_OP}, {0}},
    {30, 4, "consumer_group_created", {TOPIC, GROUP_ID, NAME, GROUP_COUNT}, {0}},
    {31, 4, "consumer_group_deleted", {TOPIC, GROUP_ID, NAME, GROUP_COUNT, REQUESTED_OP}, {0}},
    {40, 5, "consumer_group_member_joined",
     {TOPIC, GROUP_ID, MEMBER_ID, CLIENT_ID, MEMBER_COUNT, OWNED_IDS}, {0}},
    {41, 5, "consumer_group_member_left",
     {TOPIC, GROUP_ID, MEMBER_ID, CLIENT_ID, MEMBER_COUNT, REASON}, {"left", "session_ended"}},
    {42, 5, "consumer_group_partition_handed_over", {TOPIC, GROUP_ID, PARTITION_ID, OWNER}, {0}},
    {50, 6, "user_created", {USER, USERNAME, STATUS, PERMISSIONS, OPTIONS}, {0}},
    {51, 6, "user_updated", {USER, USERNAME, STATUS, PERMISSIONS, OPTIONS}, {0}},
    {52, 6, "user_deleted", {USER, USERNAME}, {0}},
    {53, 6, "user_password_changed", {USER, USERNAME}, {0}},
    {54, 6, "user_permissions_updated",
     {USER, USERNAME, PERMISSIONS, REASON}, {"updated", "resource_deleted"}},
    {60, 7, "personal_access_token_created", {USER, NAME, EXPIRY}, {0}},
    {61, 7, "personal_access_token_deleted", {USER, NAME, REASON}, {"deleted", "expired"}},
    {70, 8, "session_registered", {USER, CLIENT_ID, SESSION}, {0}},
    {71, 8, "session_closed", {USER, CLIENT_ID, SESSION, REASON}, {"logout", "expired", "revoked"}},
};

static const struct group {
    const char *name;
    unsigned parents; /* a mask */
    uint8_t item_fields[FIELDS_MAX];
} groups[CHANGE_GROUP_COUNT] = {
    {"streams",                0x00, {STREAM, CREATED_AT, NAME, OPTIONS}},
    {"topics",                 0x01, {TOPIC, CREATED_AT, NAME, OPTIONS}},
    {"partitions",             0x03, {TOPIC, PARTITION_COUNT}},
    {"consumer_groups",        0x03, {TOPIC, GROUP_ID, NAME}},
    {"consumer_group_members", 0x0f, {TOPIC, GROUP_ID, MEMBER_ID, CLIENT_ID, OWNED_IDS}},
    {"users",                  0x00, {USER, USERNAME, STATUS, PERMISSIONS, OPTIONS}},
    {"personal_access_tokens", 0x20, {USER, NAME, EXPIRY}},
    {"sessions",               0x20, {USER, CLIENT_ID, SESSION}},
};
// clang-format on

static const struct kind *find_kind(uint32_t code)
{
    for (const struct kind *kind = kinds; kind < kinds + ARRAY_LENGTH(kinds); kind++)
        if (kind->code == code)
            return kind;
    return NULL;
}

const char *change_group_name(uint32_t group)
{
    return group >= 1 && group <= CHANGE_GROUP_COUNT ? groups[group - 1].name : NULL;
}

const char *change_kind_name(uint32_t kind)
{
    const struct kind *found = find_kind(kind);
    return found != NULL ? found->name : NULL;
}

const char *change_reason_name(uint32_t kind, uint32_t reason)
{
    const struct kind *found = find_kind(kind);
    return found != NULL && reason < REASONS_MAX ? found->reasons[reason] : NULL;
}

uint8_t change_group_of_kind(uint8_t kind)
{
    const struct kind *found = find_kind(kind);
    return found != NULL ? found->group : 0;
}

uint8_t change_group_of_name(struct bytes name)
{
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++)
        if (bytes_equal_text(name, groups[i].name))
            return (uint8_t)(i + 1);
    return 0;
}

unsigned change_groups_with_parents(unsigned mask)
{
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++)
        mask |= (mask >> i & 1) != 0 ? groups[i].parents : 0;
    return mask;
}

static const uint8_t *layout_of(uint8_t group, uint8_t kind)
{
    const struct kind *found = find_kind(kind);
    return found != NULL ? found->fields : groups[group - 1].item_fields;
}

const struct change_field *change_field(uint8_t group, uint8_t kind, size_t index)
{
    uint8_t field = index < FIELDS_MAX ? layout_of(group, kind)[index] : END;
    return field != END ? &fields[field] : NULL;
}

uint64_t change_field_number(const struct change_field *field, const struct change_body *body)
{
    return *(const uint64_t *)((const char *)body + field->offset);
}

static bool put_flag(struct buffer *out, bool flag)
{
    buffer_put_u8(out, flag);
    return flag;
}

static void put_field(struct buffer *out, const struct change_field *field,
                      const struct change_body *body)
{
    switch (field->type) {
    case CHANGE_U32:
        buffer_put_u32(out, (uint32_t)change_field_number(field, body));
        break;
    case CHANGE_U64:
    case CHANGE_EXPIRY:
        buffer_put_u64(out, change_field_number(field, body));
        break;
    case CHANGE_REQUESTED_OP:
        if (put_flag(out, body->has_requested_op))
            buffer_put_u64(out, body->requested_op);
        break;
    case CHANGE_OPTIONAL_MEMBER:
        if (put_flag(out, body->has_member_id))
            buffer_put_u32(out, (uint32_t)body->member_id);
        break;
    case CHANGE_STATUS:
    case CHANGE_REASON:
        buffer_put_u8(out, (uint8_t)change_field_number(field, body));
        break;
    case CHANGE_CLIENT_ID:
        buffer_put_u128(out, body->client_id);
        break;
    case CHANGE_NAME:
        buffer_put_sized8(out, body->name);
        break;
    case CHANGE_PARTITION_IDS:
        buffer_put_u32(out, (uint32_t)(body->partition_ids.size / 4));
        buffer_put(out, body->partition_ids.data, body->partition_ids.size);
        break;
    case CHANGE_PERMISSIONS:
        if (put_flag(out, body->permissions.size > 0))
            buffer_put(out, body->permissions.data, body->permissions.size);
        break;
    case CHANGE_OPTIONS:
        if (put_flag(out, body->options_unreadable))
            break;
        buffer_put_sized32(out, body->options);
        buffer_put_sized32(out, body->derived_options);
    }
}

void change_body_encode(uint8_t group, uint8_t kind, const struct change_body *body,
                        struct buffer *out)
{
    for (const uint8_t *field = layout_of(group, kind); *field != END; field++)
        put_field(out, &fields[*field], body);
}

static struct bytes read_ids(struct reader *r)
{
    uint32_t count = reader_u32(r);
    reader_require(r, count <= r->left / 4);
    struct bytes ids = reader_bytes(r, (size_t)count * 4);
    for (size_t at = 4; at < ids.size; at += 4)
        reader_require(r, load_u32(ids.data + at - 4) < load_u32(ids.data + at));
    return ids;
}

static struct bytes read_options(struct reader *r)
{
    struct bytes block = reader_sized32(r);
    struct reader pairs = reader_of(block);
    for (struct pair pair; pairs_next(&pairs, &pair);)
        reader_require(&pairs, pair.key.kind == VALUE_STRING && name_is_valid(pair.key.bytes));
    reader_require(r, reader_finish(&pairs));
    return block;
}

static void read_field(struct reader *r, const struct change_field *field, struct change *change)
{
    struct change_body *body = &change->body;
    uint64_t *number = (uint64_t *)((char *)body + field->offset);
    switch (field->type) {
    case CHANGE_U32:
        *number = reader_u32(r);
        body->has_member_id |= number == &body->member_id;
        break;
    case CHANGE_U64:
    case CHANGE_EXPIRY:
        *number = reader_u64(r);
        break;
    case CHANGE_REQUESTED_OP:
        body->has_requested_op = reader_flag(r);
        *number = body->has_requested_op ? reader_u64(r) : 0;
        break;
    case CHANGE_OPTIONAL_MEMBER:
        body->has_member_id = reader_flag(r);
        *number = body->has_member_id ? reader_u32(r) : 0;
        break;
    case CHANGE_STATUS:
        *number = reader_u8(r);
        reader_require(r, *number == HR_USER_ACTIVE || *number == HR_USER_INACTIVE);
        break;
    case CHANGE_REASON:
        *number = reader_u8(r);
        reader_require(r, change_reason_name(change->kind, (uint32_t)*number) != NULL);
        break;
    case CHANGE_CLIENT_ID:
        body->client_id = reader_u128(r);
        break;
    case CHANGE_NAME:
        body->name = reader_sized8(r);
        reader_require(r, name_is_valid(body->name));
        break;
    case CHANGE_PARTITION_IDS:
        body->partition_ids = read_ids(r);
        break;
    case CHANGE_PERMISSIONS:
        body->permissions = reader_flag(r) ? permissions_read(r) : (struct bytes){0};
        break;
    case CHANGE_OPTIONS:
        body->options_unreadable = reader_flag(r);
        if (body->options_unreadable)
            break;
        body->options = read_options(r);
        body->derived_options = read_options(r);
    }
}

bool change_decode_body(struct change *change, bool is_item)
{
    uint8_t own_group = is_item ? change->group : change_group_of_kind(change->kind);
    change->body = (struct change_body){0};
    change->is_known = own_group != 0 && change_group_name(change->group) != NULL;
    if (!change->is_known)
        return true;
    struct reader r = reader_of(change->encoded_body);
    reader_require(&r, own_group == change->group);
    for (const uint8_t *field = layout_of(own_group, change->kind); *field != END; field++)
        read_field(&r, &fields[*field], change);
    return reader_finish(&r);
}

void change_put_record(struct buffer *out, const struct change *record)
{
    buffer_put_u64(out, record->op);
    buffer_put_u32(out, record->ordinal);
    buffer_put_u128(out, record->checksum);
    buffer_put_u64(out, record->timestamp);
    if (put_flag(out, record->has_actor))
        buffer_put_u32(out, record->actor_user_id);
    buffer_put_u8(out, record->group);
    buffer_put_u8(out, record->kind);
    buffer_put_sized32(out, record->encoded_body);
}

void change_put_item(struct buffer *out, const struct change *item)
{
    buffer_put_u8(out, item->group);
    buffer_put_sized32(out, item->encoded_body);
}

void change_read_envelope(struct reader *r, struct change *out)
{
    out->op = reader_u64(r);
    out->ordinal = reader_u32(r);
    out->checksum = reader_u128(r);
    out->timestamp = reader_u64(r);
    out->has_actor = reader_flag(r);
    out->actor_user_id = out->has_actor ? reader_u32(r) : 0;
    out->group = reader_u8(r);
    out->kind = reader_u8(r);
    out->encoded_body = reader_sized32(r);
}

void change_read_record(struct reader *r, struct change *out)
{
    change_read_envelope(r, out);
    reader_require(r, change_decode_body(out, false));
}

void change_read_item(struct reader *r, struct change *out)
{
    *out = (struct change){.group = reader_u8(r), .kind = CHANGE_ITEM};
    out->encoded_body = reader_sized32(r);
    reader_require(r, change_decode_body(out, true));
}
