#include "catalog/pages.h"

struct selection {
    const struct catalog_state *state;
    unsigned groups;
    bool rings[RING_COUNT];
    struct change_floor floor;      /* the highest of those rings' */
    struct change_position evicted; /* the same, of both rings */
    struct hr_change_cursor latest;
};

static struct hr_change_cursor cursor_of(const struct catalog_state *state,
                                         const struct change_entry *entry)
{
    struct hr_change_cursor cursor = {.log_id = u128_to_public(state->head.change_log_id)};
    if (entry != NULL) {
        cursor.op = entry->position.op;
        cursor.ordinal = entry->position.ordinal;
        cursor.checksum = u128_to_public(entry->checksum);
    }
    return cursor;
}

static struct selection select_rings(const struct catalog_state *state, unsigned groups)
{
    struct selection selection = {.state = state, .groups = groups};
    for (unsigned group = 1; group <= CHANGE_GROUP_COUNT; group++)
        selection.rings[change_ring_of((uint8_t)group)] |= groups >> (group - 1) & 1;
    const struct change_entry *newest = NULL;
    for (size_t id = 0; id < RING_COUNT; id++) {
        struct change_floor floor = state->head.change_floors[id];
        if (change_is_before(selection.evicted, floor.position))
            selection.evicted = floor.position;
        if (!selection.rings[id])
            continue;
        if (change_is_before(selection.floor.position, floor.position))
            selection.floor = floor;
        const struct change_entry *last =
            change_ring_at(&state->changes[id], state->changes[id].count - 1);
        if (last != NULL && (newest == NULL || change_is_before(newest->position, last->position)))
            newest = last;
    }
    selection.latest = cursor_of(state, newest);
    return selection;
}

static bool is_of_this_log(const struct catalog_state *state, const struct hr_change_cursor *cursor)
{
    return u128_equal(u128_of_public(cursor->log_id), state->head.change_log_id);
}

static enum hr_changes_status check_cursor(const struct selection *selection,
                                           const struct hr_change_cursor *cursor)
{
    const struct catalog_state *state = selection->state;
    struct change_position position = {cursor->op, cursor->ordinal};
    if (!is_of_this_log(state, cursor))
        return HR_CHANGES_RESET;
    if (cursor->op == 0)
        return selection->floor.position.op == 0 ? HR_CHANGES_OK : HR_CHANGES_EXPIRED;
    if (cursor->op > state->head.op)
        return HR_CHANGES_BEHIND;
    for (const struct change_ring *ring = state->changes; ring < state->changes + RING_COUNT;
         ring++) {
        const struct change_entry *entry =
            change_ring_at(ring, change_ring_count_before(ring, position, 0));
        if (entry == NULL || change_is_before(position, entry->position))
            continue;
        struct hr_change_cursor held = cursor_of(state, entry);
        if (!change_cursor_equal(&held, cursor))
            return HR_CHANGES_RESET;
        return change_is_before(selection->floor.position, position) ? HR_CHANGES_OK
                                                                     : HR_CHANGES_EXPIRED;
    }
    return change_is_before(selection->evicted, position) ? HR_CHANGES_RESET : HR_CHANGES_EXPIRED;
}

/* The ring whose next entry comes first, or RING_COUNT. */
static size_t first_ring(const struct selection *selection, const size_t next[RING_COUNT],
                         const struct change_entry **out)
{
    size_t first = RING_COUNT;
    for (size_t id = 0; id < RING_COUNT; id++) {
        const struct change_entry *entry = change_ring_at(&selection->state->changes[id], next[id]);
        if (selection->rings[id] && entry != NULL &&
            (first == RING_COUNT || change_is_before(entry->position, (*out)->position))) {
            first = id;
            *out = entry;
        }
    }
    return first;
}

static void list_records(const struct selection *selection, const struct change_query *query,
                         struct buffer *storage, struct change_page *page)
{
    const struct hr_change_cursor *cursor = &query->cursor;
    struct change_position from = {selection->floor.position.op + 1, 0};
    if (query->start == HR_CHANGES_AFTER && cursor->op != 0)
        from = (struct change_position){cursor->op, cursor->ordinal + 1};
    size_t next[RING_COUNT];
    for (size_t id = 0; id < RING_COUNT; id++)
        next[id] = change_ring_count_before(&selection->state->changes[id], from,
                                            query->has_since ? query->since : 0);
    const struct change_entry *entry = NULL;
    for (size_t steps = 0, id; (id = first_ring(selection, next, &entry)) != RING_COUNT; steps++) {
        if (query->has_until && entry->timestamp > query->until)
            return;
        bool is_wanted = (selection->groups & change_group_bit(entry->group)) != 0;
        page->has_more =
            page->count == query->limit || steps == PAGE_STEPS_MAX ||
            (is_wanted && page->count > 0 && storage->size + entry->size > PAGE_BYTES_MAX);
        if (page->has_more)
            return;
        if (is_wanted)
            buffer_put(storage, entry->record, entry->size);
        page->count += is_wanted;
        page->next = cursor_of(selection->state, entry);
        next[id]++;
    }
}

static void read_changes(const struct selection *selection, const struct change_query *query,
                         struct buffer *storage, struct change_page *page)
{
    bool is_after = query->start == HR_CHANGES_AFTER;
    page->status = is_after ? check_cursor(selection, &query->cursor) : HR_CHANGES_OK;
    page->next = is_after ? query->cursor : selection->latest;
    if (page->status == HR_CHANGES_OK && query->start != HR_CHANGES_LATEST)
        list_records(selection, query, storage, page);
}

static void read_current(const struct selection *selection, const struct change_query *query,
                         struct buffer *storage, struct change_page *page)
{
    const struct catalog_state *state = selection->state;
    page->phase = HR_PHASE_CURRENT;
    page->token = query->has_token
                      ? query->token
                      : (struct hr_page_token){.anchor = selection->latest,
                                               .groups_mask = (uint8_t)selection->groups};
    page->next = page->token.anchor;
    if (query->has_token)
        page->status =
            is_of_this_log(state, &page->next) && state->head.op < query->token.required_head
                ? HR_CHANGES_BEHIND
                : check_cursor(selection, &page->next);
    page->has_token = query->has_token && page->status <= HR_CHANGES_BEHIND;
    if (page->status != HR_CHANGES_OK)
        return;
    page->token.required_head = state->head.op;
    pages_list_items(state, query->limit, storage, page);
    page->has_more = page->has_token;
}

void pages_read(const struct catalog_state *state, const struct change_query *query,
                struct buffer *storage, struct change_page *out)
{
    unsigned groups = 0;
    if (change_groups_mask(query->groups, &groups, NULL) != HR_OK)
        groups = 0;
    struct selection selection = select_rings(state, groups);
    *out = (struct change_page){.has_log_id = true,
                                .log_id = state->head.change_log_id,
                                .oldest_op = selection.floor.position.op + 1,
                                .retained_since = selection.floor.timestamp,
                                .head_op = state->head.op};
    if (query->start == HR_CHANGES_CURRENT)
        read_current(&selection, query, storage, out);
    else
        read_changes(&selection, query, storage, out);
    out->has_next = out->status <= HR_CHANGES_BEHIND;
    out->entries = buffer_bytes(storage);
}
