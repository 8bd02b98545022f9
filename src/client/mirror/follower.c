#include "client/mirror/follower.h"

#include "wire/iggy/info.h"
#include "wire/iggy/metadata.h"

static void ask(struct follower *follower, enum follower_phase phase,
                const struct hr_change_cursor *after)
{
    follower->phase = phase;
    follower->query.start = after != NULL ? HR_CHANGES_AFTER : HR_CHANGES_CURRENT;
    follower->query.cursor = after != NULL ? *after : (struct hr_change_cursor){0};
    follower->query.has_token = false;
}

static void rebuild(struct follower *follower)
{
    replica_clear(&follower->draft);
    buffer_free(&follower->pending);
    ask(follower, FOLLOWER_LISTING, NULL);
}

void follower_init(struct follower *follower, unsigned groups)
{
    follower->view.groups = follower->draft.groups = groups;
    follower->query =
        (struct change_query){.limit = CHANGES_LIMIT_MAX, .groups.data = follower->groups};
    for (unsigned group = 1; group <= CHANGE_GROUP_COUNT; group++)
        if ((groups & change_group_bit((uint8_t)group)) != 0)
            follower->groups[follower->query.groups.size++] = (uint8_t)group;
    rebuild(follower);
}

void follower_resume(struct follower *follower)
{
    follower->has_view = true;
    ask(follower, FOLLOWER_FOLLOWING, &follower->view.cursor);
}

void follower_free(struct follower *follower)
{
    replica_clear(&follower->view);
    replica_clear(&follower->draft);
    buffer_free(&follower->pending);
}

bool follower_would_wait(const struct follower *follower)
{
    return follower->phase == FOLLOWER_FOLLOWING || follower->is_behind;
}

bool follower_may_move(const struct follower *follower, const struct change_page *page)
{
    return page->status == HR_CHANGES_OK &&
           (follower->phase == FOLLOWER_FOLLOWING ||
            (follower->phase == FOLLOWER_REPLAYING && !page->has_more));
}

void follower_tidy(struct follower *follower)
{
    if (follower->phase == FOLLOWER_FOLLOWING)
        replica_clear(&follower->draft);
}

static void stop_at(struct follower *follower, const struct change *unknown)
{
    follower->phase = FOLLOWER_STOPPED;
    error_format(&follower->cause, HR_UNSUPPORTED,
                 "the server has metadata of kind %u in group %u, which needs a newer client",
                 unknown->kind, unknown->group);
}

static enum hr_status publish(struct follower *follower, const struct hr_mirror_event_info **out,
                              struct hr_error *err)
{
    struct arena arena = {0};
    struct hr_mirror_event_info *event = arena_allocate(&arena, sizeof *event);
    if (event == NULL)
        return error_no_memory(err);
    *event = (struct hr_mirror_event_info){.is_rebuilt = true, .cursor = follower->draft.cursor};
    struct replica replaced = follower->view;
    follower->view = follower->draft;
    follower->draft = replaced;
    follower_resume(follower);
    *out = event;
    return HR_OK;
}

static enum hr_status extend_draft(struct follower *follower, const struct change_page *page,
                                   const struct hr_mirror_event_info **out, struct hr_error *err)
{
    struct reader entries = reader_of(page->entries);
    for (struct change entry; change_page_next(page, &entries, &entry);) {
        if (!entry.is_known) {
            stop_at(follower, &entry);
            return HR_OK;
        }
        if (!replica_apply(&follower->draft, &entry))
            return error_no_memory(err);
    }
    follower->draft.cursor = page->next;
    if (follower->phase == FOLLOWER_LISTING)
        follower->required_head = page->head_op;
    else if (!page->has_more && page->head_op >= follower->required_head)
        return publish(follower, out, err);
    if (page->has_token) {
        follower->query.has_token = true;
        follower->query.token = page->token;
    } else {
        ask(follower, FOLLOWER_REPLAYING, &page->next);
    }
    return HR_OK;
}

/* The leading records that make up whole operations of known kinds. Those of one time go together,
 * as handovers have a number of their own but commit with what caused them. */
static struct bytes whole_operations(struct follower *follower, bool has_more)
{
    struct bytes all = buffer_bytes(&follower->pending);
    struct bytes whole = {all.data, 0};
    uint64_t time = 0;
    struct change record;
    for (struct reader r = reader_of(all); reader_has_more(&r); time = record.timestamp) {
        size_t position = all.size - r.left;
        change_read_record(&r, &record);
        if (record.timestamp != time)
            whole.size = position;
        if (!record.is_known) {
            stop_at(follower, &record);
            return whole;
        }
    }
    return has_more ? whole : all;
}

static enum hr_status extend_view(struct follower *follower, const struct change_page *page,
                                  const struct hr_mirror_event_info **out, struct hr_error *err)
{
    struct buffer *pending = &follower->pending;
    struct replica *view = &follower->view;
    buffer_put(pending, page->entries.data, page->entries.size);
    follower->query.cursor = page->next;
    struct bytes whole = whole_operations(follower, page->has_more);
    struct arena arena = {.failed = pending->failed};
    struct hr_mirror_event_info *event = arena_allocate(&arena, sizeof *event);
    if (event == NULL)
        return error_no_memory(err);
    struct metadata_list list = {&event->records};
    struct change record;
    for (struct reader r = reader_of(whole); reader_has_more(&r) && !arena.failed;) {
        change_read_record(&r, &record);
        metadata_append(&arena, &list, &record);
        arena.failed |= !replica_apply(view, &record);
        follower->has_view = !arena.failed;
        view->cursor = (struct hr_change_cursor){page->next.log_id, record.op,
                                                 u128_to_public(record.checksum), record.ordinal};
    }
    if (whole.size > 0) {
        pending->size -= whole.size;
        memmove(pending->data, pending->data + whole.size, pending->size);
    }
    if (pending->size == 0)
        view->cursor = page->next;
    event->cursor = view->cursor;
    if (whole.size > 0)
        return info_hand_over(&arena, event, (void *)out, err);
    arena_free(event);
    return HR_OK;
}

enum hr_status follower_take(struct follower *follower, const struct change_page *page,
                             const struct hr_mirror_event_info **out, struct hr_error *err)
{
    bool is_listing = follower->phase == FOLLOWER_LISTING;
    follower->is_behind = page->status == HR_CHANGES_BEHIND;
    if (follower->is_behind)
        return HR_OK;
    if (page->status != HR_CHANGES_OK) {
        rebuild(follower);
        return HR_OK;
    }
    if (!page->has_next || is_listing != (page->phase == HR_PHASE_CURRENT))
        return error_set(err, HR_MALFORMED, "the page of changes does not answer the query");
    enum hr_status status = follower->phase == FOLLOWER_FOLLOWING
                                ? extend_view(follower, page, out, err)
                                : extend_draft(follower, page, out, err);
    if (status != HR_OK)
        rebuild(follower);
    return status;
}
