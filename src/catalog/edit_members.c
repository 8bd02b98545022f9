/* Operations on sessions and on the members of groups. */
#include <stdlib.h>

#include "base/array.h"
#include "catalog/balance.h"
#include "catalog/edit.h"
#include "catalog/notes.h"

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

static void put_group(struct txn *txn, const struct group *group, struct group *draft)
{
    describe_group(&txn->about, draft);
    txn->about.body.has_member_id = true;
    for (uint32_t id = 0; id < draft->share_count; id++) {
        if (id < group->share_count && group->shares[id].owner == draft->shares[id].owner)
            continue;
        draft->shares[id].owned_since_op = txn->head.op;
        txn->about.body.partition_id = id;
        txn->about.body.member_id = draft->shares[id].owner;
        txn_note(txn, HR_CHANGE_CONSUMER_GROUP_PARTITION_HANDED_OVER);
    }
    txn_put_group(txn, draft);
}

static void balance_and_put(struct txn *txn, const struct group *group, struct group *draft)
{
    if (draft->member_count == 0)
        draft->share_count = 0;
    else if (!balance_shares(draft->shares, draft->share_count, draft->members,
                             draft->member_count))
        txn->rows.failed = true;
    put_group(txn, group, draft);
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
    describe_member(&txn->about, txn->state, &draft, &draft.members[id]);
    txn_note(txn, HR_CHANGE_CONSUMER_GROUP_MEMBER_JOINED);
    balance_and_put(txn, group, &draft);
}

/* Pointers, to be put in the order that the change log promises. */
struct pile {
    const void **items;
    size_t count, capacity;
};

static void pile_add(struct txn *txn, struct pile *pile, const void *item)
{
    if (array_reserve((void *)&pile->items, &pile->capacity, pile->count + 1, sizeof item))
        pile->items[pile->count++] = item;
    else
        txn->rows.failed = true;
}

static void pile_sort(struct pile *pile, int (*compare)(const void *, const void *))
{
    if (pile->count > 1)
        qsort((void *)pile->items, pile->count, sizeof(void *), compare);
}

static int compare_numbers(uint64_t a, uint64_t b, int if_equal)
{
    return a != b ? (a > b) - (a < b) : if_equal;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(const void *const *)left;
    const struct group *b = *(const void *const *)right;
    int order = compare_numbers(a->item.id, b->item.id, 0);
    order = compare_numbers(a->topic->item.id, b->topic->item.id, order);
    return compare_numbers(a->topic->stream->item.id, b->topic->stream->item.id, order);
}

static int compare_sessions(const void *left, const void *right)
{
    const struct session *a = *(const void *const *)left;
    const struct session *b = *(const void *const *)right;
    int order = compare_numbers(a->id, b->id, 0);
    order = compare_numbers(a->client_id.low, b->client_id.low, order);
    return compare_numbers(a->client_id.high, b->client_id.high, order);
}

/* One session, or those in a pile that is sorted by compare_sessions(). */
struct leavers {
    uint64_t session;
    const struct pile *sessions;
};

static bool is_leaving(const struct txn *txn, uint64_t id, struct leavers leavers)
{
    if (leavers.sessions == NULL)
        return id == leavers.session;
    const void *session = state_session(txn->state, id);
    return bsearch((const void *)&session, (const void *)leavers.sessions->items,
                   leavers.sessions->count, sizeof session, compare_sessions) != NULL;
}

static void remove_members(struct txn *txn, const struct group *group, struct leavers leavers,
                           enum hr_change_reason reason)
{
    struct group draft;
    if (!begin_draft(txn, group, group->share_count, &draft))
        return;
    const struct member *end = group->members + group->member_count;
    draft.member_count = 0;
    for (const struct member *member = group->members; member < end; member++)
        if (!is_leaving(txn, member->session, leavers))
            draft.members[draft.member_count++] = *member;
    for (const struct member *member = group->members; member < end; member++) {
        if (!is_leaving(txn, member->session, leavers))
            continue;
        describe_member(&txn->about, txn->state, &draft, member);
        txn_note_reason(txn, HR_CHANGE_CONSUMER_GROUP_MEMBER_LEFT, reason);
    }
    balance_and_put(txn, group, &draft);
}

static void remove_members_everywhere(struct txn *txn, struct leavers leavers)
{
    struct pile groups = {0};
    LIST_EACH (link, &txn->state->active_groups) {
        const struct group *group = CONTAINER_OF(link, struct group, active_link);
        uint32_t i = 0;
        while (i < group->member_count && !is_leaving(txn, group->members[i].session, leavers))
            i++;
        if (i < group->member_count)
            pile_add(txn, &groups, group);
    }
    pile_sort(&groups, compare_groups);
    for (size_t i = 0; i < groups.count; i++)
        remove_members(txn, groups.items[i], leavers, HR_REASON_MEMBER_SESSION_ENDED);
    free((void *)groups.items);
}

enum hr_status edit_leave_group(struct txn *txn, const struct group *group, uint64_t session,
                                struct hr_error *err)
{
    if (state_member(group, session) == NULL)
        return error_set(err, HR_NOT_A_MEMBER, "this client is not in group '%.*s'",
                         BYTES_TEXT(group->item.name));
    remove_members(txn, group, (struct leavers){.session = session}, HR_REASON_MEMBER_LEFT);
    return HR_OK;
}

void edit_expel_members(struct txn *txn, const struct group *group, member_test *may_stay)
{
    struct pile sessions = {0};
    for (uint32_t i = 0; i < group->member_count; i++) {
        const struct session *session = state_session(txn->state, group->members[i].session);
        if (!may_stay(session->user, group))
            pile_add(txn, &sessions, session);
    }
    pile_sort(&sessions, compare_sessions);
    if (sessions.count > 0)
        remove_members(txn, group, (struct leavers){.sessions = &sessions}, HR_REASON_MEMBER_LEFT);
    free((void *)sessions.items);
}

void edit_resize_group(struct txn *txn, const struct group *group, uint32_t partition_count)
{
    struct group draft;
    if (group->member_count > 0 && begin_draft(txn, group, partition_count, &draft))
        balance_and_put(txn, group, &draft);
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
        put_group(txn, group, &draft);
    free_draft(&draft);
}

uint64_t edit_open_session(struct txn *txn, struct user *user, struct u128 client_id,
                           uint64_t token_op, const uint8_t *secret_hash)
{
    struct session session = {.id = txn->head.op,
                              .user = user,
                              .client_id = client_id,
                              .token_op = token_op,
                              .has_secret = secret_hash != NULL};
    if (secret_hash != NULL)
        memcpy(session.secret_hash, secret_hash, sizeof session.secret_hash);
    txn_put_session(txn, &session);
    describe_session(&txn->about, &session);
    txn_note(txn, HR_CHANGE_SESSION_REGISTERED);
    return session.id;
}

void edit_note_request(struct txn *txn, const struct session *session, uint64_t number,
                       uint8_t kind)
{
    struct session changed = {.id = session->id,
                              .user = session->user,
                              .client_id = session->client_id,
                              .token_op = session->token_op,
                              .has_secret = true,
                              .last_change = {.number = number, .op = txn->head.op, .kind = kind}};
    memcpy(changed.secret_hash, session->secret_hash, sizeof changed.secret_hash);
    txn_put_session(txn, &changed);
}

static void note_closing(struct txn *txn, const struct session *session,
                         enum hr_change_reason reason)
{
    describe_session(&txn->about, session);
    txn_note_reason(txn, HR_CHANGE_SESSION_CLOSED, reason);
}

void edit_close_session(struct txn *txn, const struct session *session,
                        enum hr_change_reason reason)
{
    note_closing(txn, session, reason);
    if (session->membership_count > 0)
        remove_members_everywhere(txn, (struct leavers){.session = session->id});
    txn_remove(txn, (struct row_key){ROW_SESSION, {session->id, session->token_op}});
}

/* Frees the pile. */
static void close_sessions(struct txn *txn, struct pile *sessions, enum hr_change_reason reason)
{
    pile_sort(sessions, compare_sessions);
    for (size_t i = 0; i < sessions->count; i++)
        note_closing(txn, sessions->items[i], reason);
    if (sessions->count > 0)
        remove_members_everywhere(txn, (struct leavers){.sessions = sessions});
    for (size_t i = 0; i < sessions->count; i++) {
        const struct session *session = sessions->items[i];
        txn_remove(txn, (struct row_key){ROW_SESSION, {session->id, session->token_op}});
    }
    free((void *)sessions->items);
}

static const struct session *session_of(const struct map_entry *entry)
{
    return CONTAINER_OF(entry, const struct session, by_id);
}

void edit_close_sessions_of(struct txn *txn, const struct user *user)
{
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions)
        if (session_of(entry)->user == user)
            pile_add(txn, &sessions, session_of(entry));
    close_sessions(txn, &sessions, HR_REASON_SESSION_REVOKED);
}

void edit_revoke_secrets_of(struct txn *txn, const struct user *user, const struct session *spared)
{
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions) {
        const struct session *session = session_of(entry);
        if (session->user == user && (session->has_secret || session->has_bearer) &&
            session != spared)
            pile_add(txn, &sessions, session);
    }
    close_sessions(txn, &sessions, HR_REASON_SESSION_REVOKED);
}

void edit_close_sessions_of_token(struct txn *txn, const struct token *token,
                                  const struct session *spared)
{
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions)
        if (session_of(entry)->token_op == token->created_op && session_of(entry) != spared)
            pile_add(txn, &sessions, session_of(entry));
    close_sessions(txn, &sessions, HR_REASON_SESSION_REVOKED);
}

static bool has_expired_token(const struct txn *txn, const struct session *session)
{
    MAP_EACH (entry, &session->user->tokens) {
        const struct token *token = CONTAINER_OF(entry, struct token, by_name);
        if (token->created_op == session->token_op)
            return token_has_expired(token, txn->head.op_time_us);
    }
    return false;
}

void edit_close_sessions_of_expired_tokens(struct txn *txn)
{
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions)
        if (session_of(entry)->token_op != 0 && has_expired_token(txn, session_of(entry)))
            pile_add(txn, &sessions, session_of(entry));
    close_sessions(txn, &sessions, HR_REASON_SESSION_EXPIRED);
}

void edit_expire_sessions(struct txn *txn, uint64_t since_us)
{
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions) {
        const struct session *session = session_of(entry);
        if (session->has_secret && session->connections == 0 && session->heard_us < since_us)
            pile_add(txn, &sessions, session);
    }
    close_sessions(txn, &sessions, HR_REASON_SESSION_EXPIRED);
}

void edit_restart(struct txn *txn)
{
    txn->head.leader_epoch++;
    txn_put_head(txn);
    struct pile sessions = {0};
    MAP_EACH (entry, &txn->state->sessions)
        if (!session_of(entry)->has_secret)
            pile_add(txn, &sessions, session_of(entry));
    close_sessions(txn, &sessions, HR_REASON_SESSION_EXPIRED);
}
