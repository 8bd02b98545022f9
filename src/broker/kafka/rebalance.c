/* The life of one group.
 *
 *     EMPTY -> JOINING     a member joins
 *     JOINING -> SYNCING   all have joined again, or time is up: a new generation
 *     SYNCING -> STABLE    the leader has sent the assignments
 *     any -> JOINING       a member comes, goes, falls silent or changes what it wants
 *     JOINING -> EMPTY     nobody is left */
#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "broker/internal.h"

enum { CLIENT_ID_BYTES_IN_MEMBER_ID = 200 };

/* Waiting calls. */

static void finish(struct group_meeting *meeting, enum hr_status status)
{
    if (meeting->seat != NULL)
        *meeting->seat = NULL;
    meeting->seat = NULL;
    call_finish(&meeting->call, meeting->arena->failed ? HR_NO_MEMORY : status);
}

static void send_away(struct group_meeting *waiting, enum hr_status status)
{
    if (waiting != NULL)
        finish(waiting, status);
}

static void take_seat(struct group_meeting *meeting, struct group_meeting **seat)
{
    send_away(*seat, HR_REBALANCING); /* the same member, on a connection that it has given up */
    *seat = meeting;
    meeting->seat = seat;
}

void kafka_group_stop_waiting(struct group_meeting *meeting)
{
    struct roster *roster = &meeting->call.client->broker->roster;
    pthread_mutex_lock(&roster->lock);
    if (meeting->seat != NULL)
        finish(meeting, HR_CANCELLED);
    pthread_mutex_unlock(&roster->lock);
}

static struct bytes copy_for(struct group_meeting *meeting, const struct buffer *text)
{
    return arena_bytes(meeting->arena, buffer_bytes(text));
}

static void answer(const struct kafka_group *group, struct kafka_member *member,
                   struct group_meeting *meeting, bool with_members)
{
    group_describe(group, with_members, meeting->arena, &meeting->group);
    meeting->member_id = copy_for(meeting, &member->id);
    meeting->assignment = copy_for(meeting, &member->assignment);
    member->heard_us = clock_steady_us();
}

/* Rebalancing. */

static bool is_common(const struct kafka_group *group, struct bytes protocol,
                      const struct kafka_member *except)
{
    MAP_EACH (entry, &group->members)
        if (member_of(entry) != except && member_metadata(member_of(entry), protocol).data == NULL)
            return false;
    return true;
}

/* The first of the member's protocols that is among the candidates. */
static size_t vote_of(const struct kafka_member *member, const struct bytes *candidates,
                      size_t count)
{
    struct reader r = reader_of(buffer_bytes(&member->protocols));
    for (struct group_item protocol; member_next_protocol(&r, &protocol);)
        for (size_t i = 0; i < count; i++)
            if (bytes_equal(candidates[i], protocol.name))
                return i;
    return 0;
}

/* Of those that all have, the one that most like best. It points into the leader. */
static struct bytes choose_protocol(const struct kafka_group *group)
{
    struct bytes candidates[KAFKA_PROTOCOLS_MAX] = {0};
    size_t votes[KAFKA_PROTOCOLS_MAX] = {0};
    size_t count = 0;
    struct reader r = reader_of(buffer_bytes(&group->leader->protocols));
    for (struct group_item protocol;
         count < KAFKA_PROTOCOLS_MAX && member_next_protocol(&r, &protocol);)
        if (is_common(group, protocol.name, NULL))
            candidates[count++] = protocol.name;
    MAP_EACH (entry, &group->members)
        votes[vote_of(member_of(entry), candidates, count)]++;
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = votes[i] > votes[best] ? i : best;
    return candidates[best];
}

static void enter_state(struct kafka_group *group, enum kafka_group_state state)
{
    uint64_t timeout_us = state == GROUP_EMPTY ? KAFKA_UNUSED_GROUP_LIFE_US : 0;
    MAP_EACH (entry, &group->members)
        timeout_us = MAX(timeout_us, member_of(entry)->rebalance_timeout_us);
    group->state = state;
    group->deadline_us = clock_steady_us() + timeout_us;
    if (state == GROUP_EMPTY || state == GROUP_STABLE)
        roster_save(group);
}

static void begin_generation(struct kafka_group *group)
{
    if (group->leader != NULL && !group->leader->has_joined)
        group->leader = NULL;
    MAP_EACH (entry, &group->members)
        if (group->leader == NULL && member_of(entry)->has_joined)
            group->leader = member_of(entry);
    if (group->leader == NULL && map_count(&group->members) > 0) {
        enter_state(group, GROUP_JOINING); /* only absent static members: wait on */
        return;
    }
    if (!buffer_assign(&group->protocol_name,
                       group->leader != NULL ? choose_protocol(group) : (struct bytes){0}))
        return; /* the next tick tries again */
    group->generation = group->generation < INT32_MAX ? group->generation + 1 : 1;
    enter_state(group, group->leader != NULL ? GROUP_SYNCING : GROUP_EMPTY);
    MAP_EACH (entry, &group->members) {
        struct kafka_member *member = member_of(entry);
        if (member->joining == NULL)
            continue;
        answer(group, member, member->joining, member == group->leader);
        finish(member->joining, HR_OK);
    }
}

static void begin_generation_if_all_joined(struct kafka_group *group)
{
    MAP_EACH (entry, &group->members)
        if (!member_of(entry)->has_joined)
            return;
    begin_generation(group);
}

static void begin_rebalance(struct kafka_group *group)
{
    if (group->state == GROUP_JOINING)
        return;
    MAP_EACH (entry, &group->members) {
        struct kafka_member *member = member_of(entry);
        member->has_joined = false;
        if (member->syncing != NULL) /* it could send no heartbeat while it waited */
            member->heard_us = clock_steady_us();
        send_away(member->syncing, HR_REBALANCING);
    }
    enter_state(group, GROUP_JOINING);
}

static void remove_member(struct kafka_group *group, struct kafka_member *member,
                          enum hr_status status)
{
    send_away(member->joining, status);
    send_away(member->syncing, status);
    if (group->leader == member)
        group->leader = NULL;
    member_free(&group->members, member);
}

static bool is_overdue(const struct kafka_group *group, const struct kafka_member *member,
                       uint64_t now_us)
{
    if (member->joining != NULL || member->syncing != NULL)
        return false;
    bool is_late =
        now_us >= group->deadline_us &&
        (group->state == GROUP_SYNCING ||
         (group->state == GROUP_JOINING && !member->has_joined && member->instance_id.size == 0));
    return is_late || now_us >= member->heard_us + member->session_timeout_us;
}

void group_tick(struct kafka_group *group, uint64_t now_us)
{
    for (struct map_entry *entry = map_first(&group->newcomers); entry != NULL;) {
        struct kafka_member *newcomer = member_of(entry);
        entry = map_next(entry);
        if (now_us >= newcomer->heard_us + newcomer->session_timeout_us)
            member_free(&group->newcomers, newcomer);
    }
    size_t count = map_count(&group->members);
    for (struct map_entry *entry = map_first(&group->members); entry != NULL;) {
        struct kafka_member *member = member_of(entry);
        entry = map_next(entry);
        if (!is_overdue(group, member, now_us))
            continue;
        logger_info(group->roster->broker->config.logger,
                    "Kafka group '%.*s': member %.*s has timed out",
                    BYTES_TEXT(buffer_bytes(&group->name)), BYTES_TEXT(buffer_bytes(&member->id)));
        remove_member(group, member, HR_NOT_A_MEMBER);
    }
    if (map_count(&group->members) < count)
        begin_rebalance(group);
    if (group->state == GROUP_JOINING && now_us >= group->deadline_us)
        begin_generation(group);
    else if (group->state == GROUP_JOINING)
        begin_generation_if_all_joined(group);
}

static void note_user(struct kafka_member *member, const struct user *user)
{
    member->user_id = user->item.id;
    member->user_op = user->created_op;
}

static bool may_stay(const struct kafka_group *group, const struct kafka_member *member,
                     const struct catalog_state *state)
{
    if (member->user_op == 0)
        return true;
    const struct user *user = state_user(state, (struct reference){.id = member->user_id});
    enum action action =
        member->user_op == group->owner ? ACTION_USE_KAFKA_GROUPS : ACTION_USE_OTHERS_KAFKA_GROUPS;
    return user != NULL && user->created_op == member->user_op && user->status == USER_ACTIVE &&
           access_allows(user, action, &(struct found){0});
}

void group_review(struct kafka_group *group, const struct catalog_state *state)
{
    size_t count = map_count(&group->members);
    for (struct map_entry *entry = map_first(&group->members); entry != NULL;) {
        struct kafka_member *member = member_of(entry);
        entry = map_next(entry);
        if (!may_stay(group, member, state))
            remove_member(group, member, HR_DENIED);
    }
    if (map_count(&group->members) == count)
        return;
    begin_rebalance(group);
    begin_generation_if_all_joined(group);
}

/* Joining. */

static enum hr_status encode_protocols(const struct group_meeting *join, struct buffer *out)
{
    if (join->session_timeout_us < KAFKA_SESSION_TIMEOUT_US_MIN ||
        join->session_timeout_us > KAFKA_SESSION_TIMEOUT_US_MAX)
        return HR_INVALID_SESSION_TIMEOUT;
    if (join->protocol_type.size == 0 || join->item_count == 0)
        return HR_NO_COMMON_PROTOCOL;
    if (join->item_count > KAFKA_PROTOCOLS_MAX)
        return HR_TOO_LARGE;
    for (size_t i = 0; i < join->item_count; i++) {
        if (out->size + join->items[i].bytes.size > KAFKA_MEMBER_BYTES_MAX)
            return HR_TOO_LARGE;
        buffer_put_sized32(out, join->items[i].name);
        buffer_put_sized32(out, join->items[i].bytes);
    }
    return out->failed ? HR_NO_MEMORY : HR_OK;
}

/* What a member keeps of its join. It is copied first, so that a join cannot fail half done. */
struct particulars {
    struct buffer protocols, protocol_type, instance_id, client_id, host;
};

static enum hr_status copy_particulars(const struct group_meeting *join, struct particulars *out)
{
    bool is_copied = buffer_assign(&out->protocol_type, join->protocol_type) &&
                     buffer_assign(&out->instance_id, join->claim.instance_id) &&
                     buffer_assign(&out->client_id, join->client_id) &&
                     buffer_assign(&out->host, broker_client_host(join->call.client));
    return is_copied ? encode_protocols(join, &out->protocols) : HR_NO_MEMORY;
}

static void free_particulars(struct particulars *particulars)
{
    buffer_free(&particulars->protocols);
    buffer_free(&particulars->protocol_type);
    buffer_free(&particulars->instance_id);
    buffer_free(&particulars->client_id);
    buffer_free(&particulars->host);
}

static bool fits_in(const struct kafka_group *group, const struct group_meeting *join,
                    const struct kafka_member *known)
{
    if (map_count(&group->members) == 0)
        return true;
    bool has_common = false;
    for (size_t i = 0; !has_common && i < join->item_count; i++)
        has_common = is_common(group, join->items[i].name, known);
    return has_common && bytes_equal(join->protocol_type, buffer_bytes(&group->protocol_type));
}

static struct kafka_member *add_with_new_id(struct map *members, const struct group_meeting *join)
{
    struct bytes prefix =
        join->claim.instance_id.size > 0 ? join->claim.instance_id : join->client_id;
    if (prefix.size > CLIENT_ID_BYTES_IN_MEMBER_ID)
        prefix.size = 0;
    struct u128 random;
    random_fill(&random, sizeof random);
    char id[CLIENT_ID_BYTES_IN_MEMBER_ID + 40];
    (void)snprintf(id, sizeof id, "%.*s-%016" PRIx64 "%016" PRIx64, BYTES_TEXT(prefix), random.high,
                   random.low);
    return member_add(members, bytes_of_text(id));
}

/* A static member that has come back takes the place of its last self, which is fenced. */
static struct kafka_member *succeed(struct kafka_group *group, struct kafka_member *old,
                                    struct group_meeting *join)
{
    struct kafka_member *member = add_with_new_id(&group->members, join);
    if (member == NULL)
        return NULL;
    buffer_move(&member->assignment, &old->assignment);
    if (group->leader == old) {
        join->group.leader = copy_for(join, &old->id);
        group->leader = member;
    }
    remove_member(group, old, HR_FENCED);
    return member;
}

static enum hr_status admit(struct kafka_group *group, struct group_meeting *join,
                            struct kafka_member *newcomer, struct kafka_member **out)
{
    if (newcomer != NULL) {
        *out = member_add(&group->members, buffer_bytes(&newcomer->id));
        member_free(&group->newcomers, newcomer);
        return *out != NULL ? HR_OK : HR_NO_MEMORY;
    }
    if (map_count(&group->members) + map_count(&group->newcomers) >= KAFKA_MEMBERS_MAX)
        return HR_GROUP_FULL;
    bool only_learns_id = join->needs_known_id && join->claim.instance_id.size == 0;
    *out = add_with_new_id(only_learns_id ? &group->newcomers : &group->members, join);
    if (*out == NULL)
        return HR_NO_MEMORY;
    (*out)->session_timeout_us = join->session_timeout_us;
    join->member_id = copy_for(join, &(*out)->id);
    return only_learns_id ? HR_MEMBER_ID_REQUIRED : HR_OK;
}

static void update(struct kafka_group *group, struct kafka_member *member,
                   const struct group_meeting *join, struct particulars *particulars)
{
    member->session_timeout_us = join->session_timeout_us;
    member->rebalance_timeout_us = join->rebalance_timeout_us;
    member->heard_us = clock_steady_us();
    member->is_restored = false;
    if (member->instance_id.size == 0)
        buffer_move(&member->instance_id, &particulars->instance_id);
    buffer_move(&member->protocols, &particulars->protocols);
    buffer_move(&member->client_id, &particulars->client_id);
    buffer_move(&member->host, &particulars->host);
    buffer_move(&group->protocol_type, &particulars->protocol_type);
}

/* It keeps its assignment. A leader that cannot be told to skip its task is not told that it leads.
 */
static void welcome_back(struct kafka_group *group, struct kafka_member *member,
                         struct group_meeting *join)
{
    struct bytes former_leader = join->group.leader;
    bool leads = member == group->leader;
    join->skips_assignment = leads && join->can_skip_assignment;
    answer(group, member, join, join->skips_assignment);
    if (leads && !join->skips_assignment)
        join->group.leader = former_leader;
    roster_save(group);
}

/* HR_WOULD_BLOCK if it has been left waiting, or has been answered already. */
static enum hr_status join_group(struct kafka_group *group, struct group_meeting *join,
                                 const struct user *user, struct particulars *particulars)
{
    const struct group_claim *claim = &join->claim;
    bool has_id = claim->member_id.size > 0;
    struct kafka_member *newcomer =
        has_id ? member_of(map_find(&group->newcomers, claim->member_id)) : NULL;
    struct kafka_member *known = has_id ? NULL : member_of_instance(group, claim->instance_id);
    enum hr_status status = has_id && newcomer == NULL ? member_find(group, claim, &known) : HR_OK;
    if (status != HR_OK)
        return status;
    if (!fits_in(group, join, known))
        return HR_NO_COMMON_PROTOCOL;
    bool is_same = known != NULL && bytes_equal(buffer_bytes(&known->protocols),
                                                buffer_bytes(&particulars->protocols));
    bool is_back = known != NULL && !has_id;
    struct kafka_member *member = is_back ? succeed(group, known, join) : known;
    if (known == NULL)
        status = admit(group, join, newcomer, &member);
    if (status != HR_OK || member == NULL)
        return status != HR_OK ? status : HR_NO_MEMORY;
    update(group, member, join, particulars);
    note_user(member, user);

    if (is_back && group->state == GROUP_STABLE &&
        bytes_equal(choose_protocol(group), buffer_bytes(&group->protocol_name))) {
        welcome_back(group, member, join);
        return HR_OK;
    }
    bool is_repeat = is_same && !is_back &&
                     (group->state == GROUP_SYNCING ||
                      (group->state == GROUP_STABLE && member != group->leader));
    if (is_repeat) {
        answer(group, member, join, member == group->leader);
        return HR_OK;
    }
    begin_rebalance(group);
    member->has_joined = true;
    take_seat(join, &member->joining);
    begin_generation_if_all_joined(group);
    return HR_WOULD_BLOCK;
}

void kafka_group_join(struct group_meeting *meeting)
{
    struct view view;
    struct kafka_group *group = NULL;
    struct particulars particulars = {0};
    enum hr_status status = roster_enter(meeting->call.client, meeting->claim.group, &view, &group);
    if (status == HR_OK) {
        status = copy_particulars(meeting, &particulars);
        if (status == HR_OK && group == NULL)
            status = meeting->claim.member_id.size == 0
                         ? roster_add(&view.broker->roster, meeting->claim.group, &group)
                         : HR_NOT_A_MEMBER;
        if (status == HR_OK && map_count(&group->members) == 0)
            group->owner = view.found.session->user->created_op;
        if (status == HR_OK)
            status = join_group(group, meeting, view.found.session->user, &particulars);
        roster_leave(&view);
    }
    free_particulars(&particulars);
    if (status != HR_WOULD_BLOCK)
        finish(meeting, status);
}

/* The calls of a member. */

static enum hr_status hear_from(struct kafka_group *group, const struct group_claim *claim,
                                struct kafka_member **out)
{
    enum hr_status status = member_find(group, claim, out);
    if (status == HR_OK && claim->generation != group->generation)
        return HR_STALE_GENERATION;
    if (status == HR_OK)
        (*out)->heard_us = clock_steady_us();
    return status;
}

static enum hr_status assign(struct kafka_group *group, const struct group_meeting *sync)
{
    MAP_EACH (entry, &group->members)
        buffer_free(&member_of(entry)->assignment);
    for (const struct group_item *item = sync->items; item < sync->items + sync->item_count;
         item++) {
        struct kafka_member *member =
            item->name.size > 0 ? member_of(map_find(&group->members, item->name)) : NULL;
        if (item->bytes.size > KAFKA_MEMBER_BYTES_MAX)
            return HR_TOO_LARGE;
        if (member != NULL && !buffer_assign(&member->assignment, item->bytes))
            return HR_NO_MEMORY;
    }
    enter_state(group, GROUP_STABLE);
    MAP_EACH (entry, &group->members) {
        struct kafka_member *member = member_of(entry);
        if (member->syncing == NULL)
            continue;
        answer(group, member, member->syncing, false);
        finish(member->syncing, HR_OK);
    }
    return HR_OK;
}

static bool differs(struct bytes claimed, const struct buffer *actual)
{
    return claimed.data != NULL && !bytes_equal(claimed, buffer_bytes(actual));
}

static enum hr_status sync_group(struct kafka_group *group, struct group_meeting *sync)
{
    struct kafka_member *member = NULL;
    enum hr_status status = hear_from(group, &sync->claim, &member);
    if (status != HR_OK)
        return status;
    if (differs(sync->protocol_type, &group->protocol_type) ||
        differs(sync->protocol_name, &group->protocol_name))
        return HR_NO_COMMON_PROTOCOL;
    if (group->state == GROUP_JOINING)
        return HR_REBALANCING;
    if (group->state == GROUP_SYNCING && member != group->leader) {
        take_seat(sync, &member->syncing);
        return HR_WOULD_BLOCK;
    }
    status = group->state == GROUP_SYNCING ? assign(group, sync) : HR_OK;
    if (status == HR_OK)
        answer(group, member, sync, false);
    return status;
}

void kafka_group_sync(struct group_meeting *meeting)
{
    struct view view;
    struct kafka_group *group = NULL;
    enum hr_status status = roster_enter(meeting->call.client, meeting->claim.group, &view, &group);
    if (status == HR_OK) {
        status = sync_group(group, meeting);
        roster_leave(&view);
    }
    if (status != HR_WOULD_BLOCK)
        finish(meeting, status);
}

enum hr_status kafka_group_heartbeat(struct broker_client *client, const struct group_claim *claim)
{
    struct view view;
    struct kafka_group *group = NULL;
    struct kafka_member *member = NULL;
    enum hr_status status = roster_enter(client, claim->group, &view, &group);
    if (status != HR_OK)
        return status;
    status = hear_from(group, claim, &member);
    if (status == HR_OK)
        note_user(member, view.found.session->user);
    if (status == HR_OK && group->state == GROUP_JOINING)
        status = HR_REBALANCING;
    roster_leave(&view);
    return status;
}

static enum hr_status leave_group(struct kafka_group *group, const struct group_claim *claim)
{
    if (group == NULL)
        return HR_NOT_A_MEMBER;
    bool has_id = claim->member_id.size > 0;
    struct kafka_member *member = has_id ? member_of(map_find(&group->newcomers, claim->member_id))
                                         : member_of_instance(group, claim->instance_id);
    if (member != NULL && has_id) {
        member_free(&group->newcomers, member);
        return HR_OK;
    }
    enum hr_status status = member != NULL ? HR_OK : member_find(group, claim, &member);
    if (status != HR_OK)
        return status;
    remove_member(group, member, HR_NOT_A_MEMBER);
    begin_rebalance(group);
    begin_generation_if_all_joined(group);
    return HR_OK;
}

enum hr_status kafka_group_leave(struct broker_client *client, const struct group_claim *claim)
{
    struct view view;
    struct kafka_group *group = NULL;
    enum hr_status status = roster_enter(client, claim->group, &view, &group);
    if (status != HR_OK)
        return status;
    status = leave_group(group, claim);
    roster_leave(&view);
    return status;
}

enum hr_status group_check_commit(struct kafka_group *group, const struct group_claim *claim)
{
    if (claim->generation < 0 && (group == NULL || group->state == GROUP_EMPTY))
        return HR_OK; /* a tool, or a consumer that assigns itself */
    if (group == NULL)
        return HR_STALE_GENERATION;
    struct kafka_member *member = NULL;
    enum hr_status status = hear_from(group, claim, &member);
    return status == HR_OK && group->state == GROUP_SYNCING ? HR_REBALANCING : status;
}
