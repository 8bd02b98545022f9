/* The records of the metadata change log, and the items of the present state. One table gives each
 * body's fields, for encoding, decoding and showing them. A kind's layout never changes.
 * What is decoded points into its input. */
#pragma once

#include <headrace/changes.h>

#include "base/buffer.h"
#include "base/reader.h"

enum { CHANGE_GROUP_COUNT = 8, CHANGE_ITEM = 0 /* in place of a kind */ };

/* Every number is held as a u64, whatever its width on the wire. */
struct change_body {
    uint64_t stream_id, stream_created_op, topic_id, topic_created_op, user_id, user_created_at;
    uint64_t created_at, group_id, member_id, partition_id;
    uint64_t partitions_count, consumer_groups_count, members_count;
    uint64_t session, expiry, requested_op, status, reason;
    bool has_requested_op, has_member_id; /* read only where the field is optional */
    struct u128 client_id;
    struct bytes name;
    struct bytes partition_ids; /* u32s, ascending */
    struct bytes permissions;   /* encoded; empty for none */
    struct bytes options, derived_options;
    bool options_unreadable;
};

enum change_field_type {
    CHANGE_U32,
    CHANGE_U64,
    CHANGE_EXPIRY, /* a u64, of which 0 means never */
    CHANGE_REQUESTED_OP,
    CHANGE_OPTIONAL_MEMBER,
    CHANGE_STATUS,
    CHANGE_REASON,
    CHANGE_CLIENT_ID,
    CHANGE_NAME,
    CHANGE_PARTITION_IDS,
    CHANGE_PERMISSIONS,
    CHANGE_OPTIONS,
};

struct change_field {
    const char *name; /* also its key in JSON */
    enum change_field_type type;
    size_t offset; /* in struct change_body, of a number */
};

/* The field at `index` of a known kind, or of a known group's item; NULL after the last. */
const struct change_field *change_field(uint8_t group, uint8_t kind, size_t index);

/* For the types up to CHANGE_REASON. */
uint64_t change_field_number(const struct change_field *field, const struct change_body *body);

/* NULL for an unknown code. */
const char *change_group_name(uint32_t group);
const char *change_kind_name(uint32_t kind);
const char *change_reason_name(uint32_t kind, uint32_t reason);

/* 0 for an unknown kind or name. */
uint8_t change_group_of_kind(uint8_t kind);
uint8_t change_group_of_name(struct bytes name);

static inline unsigned change_group_bit(uint8_t group)
{
    return 1U << (group - 1);
}

/* The mask with every group that one of its groups hangs on. */
unsigned change_groups_with_parents(unsigned mask);

/* A record; or an item, which has only the last five fields. */
struct change {
    uint64_t op;
    uint32_t ordinal;
    struct u128 checksum;
    uint64_t timestamp;
    bool has_actor;
    uint32_t actor_user_id;

    uint8_t group, kind;
    struct bytes encoded_body;
    bool is_known;
    struct change_body body; /* if it is */
};

void change_body_encode(uint8_t group, uint8_t kind, const struct change_body *body,
                        struct buffer *out);

/* Sets `is_known` and `body` from the codes and `encoded_body`. False if it is malformed. */
MUST_USE bool change_decode_body(struct change *change, bool is_item);

/* Both write `encoded_body`. */
void change_put_record(struct buffer *out, const struct change *record);
void change_put_item(struct buffer *out, const struct change *item);

/* These fail the reader on anything malformed. The first leaves the body undecoded. */
void change_read_envelope(struct reader *r, struct change *out);
void change_read_record(struct reader *r, struct change *out);
void change_read_item(struct reader *r, struct change *out);
