/* A group's members: keeping, finding and describing them. */
#include <stdlib.h>

#include "broker/kafka/roster.h"

static void free_fields(struct kafka_member *member)
{
    struct buffer *owned[] = {&member->id,   &member->instance_id, &member->client_id,
                              &member->host, &member->protocols,   &member->assignment};
    for (size_t i = 0; i < ARRAY_LENGTH(owned); i++)
        buffer_free(owned[i]);
    free(member);
}

struct kafka_member *member_add(struct map *members, struct bytes id)
{
    struct kafka_member *member = calloc(1, sizeof *member);
    if (member == NULL)
        return NULL;
    member->heard_us = clock_steady_us();
    if (buffer_assign(&member->id, id) &&
        map_add(members, &member->entry, buffer_bytes(&member->id)))
        return member;
    free_fields(member);
    return NULL;
}

void member_free(struct map *members, struct kafka_member *member)
{
    map_remove(members, &member->entry);
    free_fields(member);
}

bool member_next_protocol(struct reader *protocols, struct group_item *out)
{
    if (!reader_has_more(protocols))
        return false;
    out->name = reader_sized32(protocols);
    out->bytes = reader_sized32(protocols);
    return !protocols->failed;
}

struct bytes member_metadata(const struct kafka_member *member, struct bytes protocol)
{
    struct reader r = reader_of(buffer_bytes(&member->protocols));
    for (struct group_item item; member_next_protocol(&r, &item);)
        if (bytes_equal(item.name, protocol))
            return item.bytes;
    return (struct bytes){0};
}

struct kafka_member *member_of_instance(const struct kafka_group *group, struct bytes instance_id)
{
    if (instance_id.size > 0)
        MAP_EACH (entry, &group->members)
            if (bytes_equal(buffer_bytes(&member_of(entry)->instance_id), instance_id))
                return member_of(entry);
    return NULL;
}

enum hr_status member_find(const struct kafka_group *group, const struct group_claim *claim,
                           struct kafka_member **out)
{
    if (group == NULL)
        return HR_NOT_A_MEMBER;
    *out =
        claim->member_id.size > 0 ? member_of(map_find(&group->members, claim->member_id)) : NULL;
    if (*out != NULL && (claim->instance_id.size == 0 ||
                         bytes_equal(buffer_bytes(&(*out)->instance_id), claim->instance_id)))
        return HR_OK;
    const struct kafka_member *successor = member_of_instance(group, claim->instance_id);
    return successor != NULL && !successor->is_restored ? HR_FENCED : HR_NOT_A_MEMBER;
}

/* What is empty stays NULL, which Kafka tells from an empty string. */
static struct bytes copy(struct arena *arena, struct bytes bytes)
{
    return bytes.size > 0 ? arena_bytes(arena, bytes) : (struct bytes){0};
}

void group_describe(const struct kafka_group *group, bool with_members, struct arena *arena,
                    struct group_description *out)
{
    struct bytes protocol = buffer_bytes(&group->protocol_name);
    *out = (struct group_description){.name = copy(arena, buffer_bytes(&group->name)),
                                      .protocol_type =
                                          copy(arena, buffer_bytes(&group->protocol_type)),
                                      .protocol_name = copy(arena, protocol),
                                      .state = group->state,
                                      .generation = group->generation,
                                      .size = map_count(&group->members)};
    if (group->leader != NULL)
        out->leader = copy(arena, buffer_bytes(&group->leader->id));
    if (with_members)
        out->members = arena_allocate(arena, map_count(&group->members) * sizeof *out->members);
    if (out->members == NULL)
        return;
    MAP_EACH (entry, &group->members) {
        const struct kafka_member *member = member_of(entry);
        out->members[out->member_count++] = (struct member_description){
            .id = copy(arena, buffer_bytes(&member->id)),
            .instance_id = copy(arena, buffer_bytes(&member->instance_id)),
            .client_id = copy(arena, buffer_bytes(&member->client_id)),
            .host = copy(arena, buffer_bytes(&member->host)),
            .metadata = copy(arena, member_metadata(member, protocol)),
            .assignment = copy(arena, buffer_bytes(&member->assignment))};
    }
}
