#include "wire/iggy/metadata.h"

#include "wire/iggy/info.h"

static void convert_ranges(struct arena *arena, const struct change_body *body,
                           struct hr_metadata *out)
{
    out->name = body->name.size > 0 ? arena_copy(arena, body->name) : NULL;
    out->options = info_pairs(arena, body->options);
    out->derived_options = info_pairs(arena, body->derived_options);
    if (body->permissions.size > 0) {
        out->permissions = info_permissions(arena, body->permissions);
        arena->failed |= out->permissions == NULL;
    }
    if (body->partition_ids.size == 0)
        return;
    uint32_t *ids = arena_allocate(arena, body->partition_ids.size);
    out->partition_id_count = body->partition_ids.size / sizeof *ids;
    for (size_t i = 0; ids != NULL && i < out->partition_id_count; i++)
        ids[i] = load_u32(body->partition_ids.data + i * sizeof *ids);
    out->partition_ids = ids;
}

void metadata_append(struct arena *arena, struct metadata_list *list, const struct change *change)
{
    const struct change_body *body = &change->body;
    struct hr_metadata *out = arena_allocate(arena, sizeof *out);
    if (out == NULL)
        return;
    *out = (struct hr_metadata){
        .group = change->group,
        .kind = change->kind,
        .is_known = change->is_known,
        .body = arena_copy(arena, change->encoded_body),
        .body_size = change->encoded_body.size,
        .stream_id = (uint32_t)body->stream_id,
        .topic_id = (uint32_t)body->topic_id,
        .group_id = (uint32_t)body->group_id,
        .member_id = (uint32_t)body->member_id,
        .partition_id = (uint32_t)body->partition_id,
        .user_id = (uint32_t)body->user_id,
        .stream_created_op = body->stream_created_op,
        .topic_created_op = body->topic_created_op,
        .user_created_us = body->user_created_at,
        .created_us = body->created_at,
        .partition_count = (uint32_t)body->partitions_count,
        .group_count = (uint32_t)body->consumer_groups_count,
        .member_count = (uint32_t)body->members_count,
        .client_id = u128_to_public(body->client_id),
        .session = body->session,
        .expires_us = body->expiry,
        .requested_op = body->requested_op,
        .has_requested_op = body->has_requested_op,
        .has_member_id = body->has_member_id,
        .reason = (uint32_t)body->reason,
        .status = (enum hr_user_status)body->status,
        .options_unreadable = body->options_unreadable,
        .op = change->op,
        .ordinal = change->ordinal,
        .checksum = u128_to_public(change->checksum),
        .time_us = change->timestamp,
        .has_actor = change->has_actor,
        .actor_user_id = change->actor_user_id,
    };
    convert_ranges(arena, body, out);
    *list->link = out;
    list->link = &out->next;
}

static const void *copy_if(struct arena *arena, bool is_there, const void *value, size_t size)
{
    return is_there ? arena_copy(arena, (struct bytes){value, size}) : NULL;
}

enum hr_status metadata_hear_page(struct reader *body, const struct hr_changes_info **out,
                                  struct hr_error *err)
{
    struct change_page page;
    change_page_read(body, &page);
    reader_require(body, body->left == 0);
    if (body->failed)
        return error_set(err, HR_MALFORMED, "the page of changes is malformed");
    struct arena arena = {0};
    struct hr_changes_info *info = arena_allocate(&arena, sizeof *info);
    if (info == NULL)
        return error_no_memory(err);
    struct hr_u128 log_id = u128_to_public(page.log_id);
    *info = (struct hr_changes_info){
        .status = page.status,
        .phase = page.phase,
        .log_id = copy_if(&arena, page.has_log_id, &log_id, sizeof log_id),
        .oldest_op = page.oldest_op,
        .retained_since_us = page.retained_since,
        .head_op = page.head_op,
        .next = copy_if(&arena, page.has_next, &page.next, sizeof page.next),
        .has_more = page.has_more,
        .current_page_token = copy_if(&arena, page.has_token, &page.token, sizeof page.token),
    };
    struct metadata_list list = {page.phase == HR_PHASE_CURRENT ? &info->items : &info->records};
    struct reader entries = reader_of(page.entries);
    for (struct change entry; change_page_next(&page, &entries, &entry);)
        metadata_append(&arena, &list, &entry);
    return info_hand_over(&arena, info, (void *)out, err);
}
