/* Operations on sessions and on the members of groups. */
#include <stdlib.h>

#include "catalog/balance.h"
#include "catalog/edit.h"

/* Makes `draft` a copy of the group that owns its arrays, with room for one more member. */
static bool begin_draft(struct txn *txn, const struct group *group, uint32_t share_count,
                        struct group *draft)
{
    *draft = *group;
    draft->generation++;
    draft->share_count = share_count;
    draft->members = calloc(group->member_count + 1, sizeof *draft->members);
    draft->shares = calloc(share_count + 1, sizeof *draft->shares);
    if (draft->members == NULL || draft->shares == NULL) {
        free(draft->members);
        free(draft->shares);
        txn->rows.failed = true;
        return false;
    }
    for (uint32_t i = 0; i < group->member_count; i++)
        draft->members[i] = group->members[i];
    for (uint32_t i = 0; i < share_count; i++)
        draft->shares[i] = i < group->share_count
                               ? group->shares[i]
                               : (struct share){.owner = NO_MEMBER, .heir = NO_MEMBER};
    return true;
}

static void free_draft(struct group *draft)
{
    free(draft->members);
    free(draft->shares);
}

static void balance_and_put(struct txn *txn, struct group *draft)
{
    if (draft->member_count == 0)
        draft->share_count = 0;
    else if (!balance_shares(draft->shares, draft->share_count, draft->members,
                             draft->member_count))
        txn->rows.failed = true;
    txn_put_group(txn, draft);
    free_draft(draft);
}

void edit_join_group(struct txn *txn, const struct group *group, uint64_t session)
{
    struct group draft;
    if (state_member(group, session) != NULL ||
        !begin_draft(txn, group, group->topic->partition_count, &draft))
        return;
    uint32_t id = 0; /* the lowest free one, which is also its place */
    while (id < draft.member_count && draft.members[id].id == id)
        id++;
    memmove(draft.members + id + 1, draft.members + id,
            (draft.member_count++ - id) * sizeof *draft.members);
    draft.members[id] = (struct member){id, session};
    balance_and_put(txn, &draft);
}

/* One session, those of one user, or with neither, all. */
struct leavers {
    uint64_t session;
    const struct user *user;
};

static bool is_leaving(const struct txn *txn, uint64_t session, struct leavers leavers)
{
    if (leavers.session != 0)
        return session == leavers.session;
    return leavers.user == NULL || state_session(txn->state, session)->user == leavers.user;
}

static void remove_members(struct txn *txn, const struct group *group, struct leavers leavers)
{
    uint32_t first = 0;
    while (first < group->member_count && !is_leaving(txn, group->members[first].session, leavers))
        first++;
    struct group draft;
    if (first == group->member_count || !begin_draft(txn, group, group->share_count, &draft))
        return;
    draft.member_count = first;
    for (uint32_t i = first + 1; i < group->member_count; i++)
        if (!is_leaving(txn, group->members[i].session, leavers))
            draft.members[draft.member_count++] = group->members[i];
    balance_and_put(txn, &draft);
}

static void remove_members_everywhere(struct txn *txn, struct leavers leavers)
{
    LIST_EACH (link, &txn->state->active_groups)
        remove_members(txn, CONTAINER_OF(link, struct group, active_link), leavers);
}

enum hr_status edit_leave_group(struct txn *txn, const struct group *group, uint64_t session,
                                struct hr_error *err)
{
    if (state_member(group, session) == NULL)
        return error_set(err, HR_NOT_A_MEMBER, "this client is not in group '%.*s'",
                         BYTES_TEXT(group->item.name));
    remove_members(txn, group, (struct leavers){.session = session});
    return HR_OK;
}

void edit_resize_group(struct txn *txn, const struct group *group, uint32_t partition_count)
{
    struct group draft;
    if (group->member_count > 0 && begin_draft(txn, group, partition_count, &draft))
        balance_and_put(txn, &draft);
}

void edit_hand_over(struct txn *txn, const struct group *group, handover_test *is_ready,
                    void *context)
{
    struct group draft;
    if (!group->is_handing_over || !begin_draft(txn, group, group->share_count, &draft))
        return;
    bool moved = false;
    for (uint32_t i = 0; i < draft.share_count; i++) {
        if (draft.shares[i].owner != draft.shares[i].heir && is_ready(context, group, i)) {
            draft.shares[i].owner = draft.shares[i].heir;
            moved = true;
        }
    }
    if (moved)
        txn_put_group(txn, &draft);
    free_draft(&draft);
}

uint64_t edit_open_session(struct txn *txn, struct user *user, struct u128 client_id)
{
    txn_put_session(txn,
                    &(struct session){.id = txn->head.op, .user = user, .client_id = client_id});
    return txn->head.op;
}

void edit_close_session(struct txn *txn, const struct session *session)
{
    if (session->membership_count > 0)
        remove_members_everywhere(txn, (struct leavers){.session = session->id});
    txn_remove(txn, (struct row_key){ROW_SESSION, {session->id}});
}

void edit_close_sessions_of(struct txn *txn, const struct user *user)
{
    remove_members_everywhere(txn, (struct leavers){.user = user});
    MAP_EACH (entry, &txn->state->sessions) {
        const struct session *session = CONTAINER_OF(entry, struct session, by_id);
        if (user == NULL || session->user == user)
            txn_remove(txn, (struct row_key){ROW_SESSION, {session->id}});
    }
}

void edit_restart(struct txn *txn)
{
    txn->head.leader_epoch++;
    txn_put_head(txn);
    edit_close_sessions_of(txn, NULL);
}
