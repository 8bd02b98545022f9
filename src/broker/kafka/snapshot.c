/* A group as the catalog stores it. docs/storage-format.md gives the layout. */
#include "broker/kafka/roster.h"

static void put_text(struct buffer *out, const struct buffer *text)
{
    buffer_put_sized32(out, buffer_bytes(text));
}

static void read_text(struct reader *r, struct buffer *text)
{
    reader_require(r, buffer_assign(text, reader_sized32(r)));
}

void group_encode(const struct kafka_group *group, struct buffer *out)
{
    buffer_put_u8(out, group->state == GROUP_STABLE);
    buffer_put_u32(out, (uint32_t)group->generation);
    buffer_put_u64(out, group->owner);
    put_text(out, &group->protocol_type);
    put_text(out, &group->protocol_name);
    buffer_put_u32(out, (uint32_t)map_count(&group->members));
    MAP_EACH (entry, &group->members) {
        const struct kafka_member *member = member_of(entry);
        put_text(out, &member->id);
        buffer_put_u8(out, member == group->leader);
        buffer_put_u64(out, member->session_timeout_us);
        buffer_put_u64(out, member->rebalance_timeout_us);
        put_text(out, &member->instance_id);
        put_text(out, &member->client_id);
        put_text(out, &member->host);
        put_text(out, &member->protocols);
        put_text(out, &member->assignment);
    }
}

bool group_decode(struct kafka_group *group, struct bytes snapshot)
{
    if (snapshot.size == 0) /* as in a restored catalog */
        return true;
    struct reader r = reader_of(snapshot);
    bool is_stable = reader_flag(&r);
    group->generation = (int32_t)reader_u32(&r);
    group->owner = reader_u64(&r);
    read_text(&r, &group->protocol_type);
    read_text(&r, &group->protocol_name);
    for (uint32_t count = reader_u32(&r); count > 0 && !r.failed; count--) {
        struct kafka_member *member = member_add(&group->members, reader_sized32(&r));
        if (member == NULL)
            return false;
        if (reader_flag(&r))
            group->leader = member;
        member->is_restored = true;
        member->session_timeout_us = reader_u64(&r);
        member->rebalance_timeout_us = reader_u64(&r);
        read_text(&r, &member->instance_id);
        read_text(&r, &member->client_id);
        read_text(&r, &member->host);
        read_text(&r, &member->protocols);
        read_text(&r, &member->assignment);
        group->state = is_stable ? GROUP_STABLE : GROUP_JOINING;
        group->deadline_us = member->heard_us + member->rebalance_timeout_us;
    }
    return !r.failed;
}
