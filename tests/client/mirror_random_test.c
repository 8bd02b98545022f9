/* Mirrors follow a real server through random operations, evictions, kills and a new directory.
 *
 * The test's own reader misses no record, and notes the state after each commit; what it has is
 * compared with the server's listing after every step. Each view that a mirror shows must be one of
 * those states. Some mirrors are the library's, on threads. Others are its logic alone, fed tiny
 * pages between the operations, as only then does a listing of so few items span many changes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/checksum.h"
#include "client/mirror/follower.h"
#include "client/scene.h"
#include "rig/dice.h"
#include "rig/seeds.h"

enum { STEPS = 8000, KILL_STEPS = 700, NAP_STEPS = 350, ACTORS = 3, THREADS = 4, STEPPERS = 4 };

/* A checksum of each group's items, as of a record. */
struct digest {
    struct hr_change_cursor cursor;
    uint64_t sums[CHANGE_GROUP_COUNT];
};

struct digests {
    struct digest *items;
    size_t count, capacity;
};

enum manner { EAGER, DROWSY, SAVING, SAVING_TO_FILE, STEPPED };

struct watcher {
    struct world *world;
    enum manner manner;
    unsigned groups; /* with their parents */
    struct dice dice;
    unsigned rebuilds, resumptions;

    struct hr_client *client;
    struct hr_mirror *mirror;
    pthread_t thread;
    struct follower follower; /* in place of those, if it is stepped */

    pthread_mutex_t lock;
    struct digests views;
    struct hr_error failure;
};

struct world {
    struct server_rig rig;
    struct dice dice;
    struct hr_client *actors[ACTORS]; /* the last logs in as other users */
    atomic_uint step;
    atomic_bool is_over;

    struct replica replica;
    struct digests states;
    unsigned kinds[UINT8_MAX + 1];
    struct watcher watchers[THREADS + STEPPERS];
};

static void digests_add(struct digests *list, struct digest digest)
{
    if (!array_reserve(&list->items, &list->capacity, list->count + 1, sizeof digest))
        abort();
    list->items[list->count++] = digest;
}

static void digest_item(void *context, const struct change *item)
{
    uint64_t *sum = &((struct digest *)context)->sums[item->group - 1];
    *sum = checksum_seeded(item->encoded_body.data, item->encoded_body.size, *sum);
}

static struct change change_of(const struct hr_metadata *entry)
{
    return (struct change){.op = entry->op,
                           .ordinal = entry->ordinal,
                           .checksum = u128_of_public(entry->checksum),
                           .timestamp = entry->time_us,
                           .group = (uint8_t)entry->group,
                           .kind = (uint8_t)entry->kind,
                           .encoded_body = {entry->body, entry->body_size}};
}

static struct digest digest_of_items(const struct hr_metadata *item, struct hr_change_cursor cursor)
{
    struct digest digest = {.cursor = cursor};
    for (; item != NULL; item = item->next) {
        struct change change = change_of(item);
        digest_item(&digest, &change);
    }
    return digest;
}

static struct digest digest_of_replica(const struct replica *replica)
{
    struct digest digest = {.cursor = replica->cursor};
    assert_true(replica_list(replica, CHANGES_ALL_GROUPS, digest_item, &digest));
    return digest;
}

static bool shows(const struct digest *view, unsigned groups, const struct digest *state)
{
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++)
        if (view->sums[i] != ((groups >> i & 1) != 0 ? state->sums[i] : 0))
            return false;
    return true;
}

/* The test's own reader. */

static const struct hr_changes_info *ask(struct world *world, const struct hr_changes_query *query)
{
    struct hr_error err;
    const struct hr_changes_info *page = NULL;
    assert_ok(hr_metadata_changes(world->rig.client, query, &page, &err));
    return page;
}

#define QUERY(...) \
    (&(struct hr_changes_query){.struct_size = sizeof(struct hr_changes_query), __VA_ARGS__})

static void catch_up(struct world *world)
{
    struct replica *replica = &world->replica;
    const struct hr_changes_info *now =
        ask(world, QUERY(.start = HR_CHANGES_CURRENT, .limit = CHANGES_LIMIT_MAX));
    assert_false(now->has_more);
    replica->cursor.log_id = *now->log_id;
    const struct hr_changes_info *page =
        ask(world, QUERY(.start = HR_CHANGES_AFTER, .after = &replica->cursor, .limit = 1000));
    assert_int_equal(page->status, HR_CHANGES_OK);
    for (const struct hr_metadata *r = page->records; r != NULL && r->op <= now->head_op;
         r = r->next) {
        struct change record = change_of(r);
        assert_true(change_decode_body(&record, false) && replica_apply(replica, &record));
        replica->cursor = (struct hr_change_cursor){*now->log_id, r->op, r->checksum, r->ordinal};
        world->kinds[r->kind]++;
        if (r->next == NULL || r->next->time_us != r->time_us)
            digests_add(&world->states, digest_of_replica(replica));
    }
    struct digest listed = digest_of_items(now->items, *now->next);
    assert_true(shows(&listed, CHANGES_ALL_GROUPS, &world->states.items[world->states.count - 1]));
    hr_info_free(page);
    hr_info_free(now);
}

/* A cursor may have passed over other groups' records of a commit that is not yet applied. */
static bool was_real(const struct world *world, const struct digest *view, unsigned groups)
{
    const struct digest *state = world->states.items;
    const struct digest *end = state + world->states.count;
    while (state < end && (state->cursor.log_id.low != view->cursor.log_id.low ||
                           state->cursor.op < view->cursor.op))
        state++;
    return state < end &&
           (shows(view, groups, state) || (!change_cursor_equal(&state->cursor, &view->cursor) &&
                                           shows(view, groups, state - 1)));
}

/* Operations. Many are refused, as they aim at random. */

static const char *any_name(struct dice *dice)
{
    static const char *const names[] = {"ann", "bob", "cid", "dot"};
    return names[dice_below(dice, ARRAY_LENGTH(names))];
}

static enum hr_status change_users(struct hr_client *client, struct dice *dice)
{
    struct hr_ref user = hr_by_id(1 + dice_below(dice, 2));
    struct hr_grant grant = {dice_below(dice, 2), dice_below(dice, 3), HR_RIGHT_POLL};
    struct hr_permissions rights = {HR_RIGHT_READ_STREAMS, &grant, 1};
    struct hr_token token;
    uint32_t roll = dice_below(dice, 30);
    if (roll < 2)
        return hr_user_create(client, any_name(dice), "secret",
                              OPTIONS(user, .permissions = &rights), NULL, NULL);
    if (roll < 3)
        return hr_user_delete(client, user, NULL);
    if (roll < 4)
        return hr_user_change_password(client, user, "secret", "secret", NULL);
    if (roll < 10)
        return hr_user_update(
            client, user, any_name(dice),
            OPTIONS(user, .status = roll == 4 ? HR_USER_INACTIVE : HR_USER_ACTIVE), NULL);
    if (roll < 18)
        return hr_user_set_permissions(client, user, roll == 10 ? NULL : &rights, NULL);
    return roll < 24 ? hr_token_create(client, any_name(dice), 0, &token, NULL)
                     : hr_token_delete(client, any_name(dice), NULL);
}

static enum hr_status change_something(struct hr_client *client, struct dice *dice)
{
    struct hr_ref stream = hr_by_id(dice_below(dice, 2));
    struct hr_topic_ref topic = {stream, hr_by_id(dice_below(dice, 3))};
    const char *name = any_name(dice);
    const char *group = dice_one_in(dice, 2) ? "g" : "h";
    uint32_t count = 1 + dice_below(dice, 2);
    uint32_t roll = dice_below(dice, 100);
    if (roll < 4)
        return hr_stream_create(client, name, NULL, NULL, NULL);
    if (roll < 5)
        return hr_stream_delete(client, stream, NULL);
    if (roll < 9)
        return hr_stream_update(client, stream, name, NULL, NULL);
    if (roll < 21)
        return hr_topic_create(client, stream, name, OPTIONS(topic, .partition_count = count), NULL,
                               NULL);
    if (roll < 24)
        return hr_topic_delete(client, topic, NULL);
    if (roll < 30)
        return hr_topic_update(client, topic, name,
                               OPTIONS(topic, .message_expiry_us = count * HOUR_US), NULL);
    if (roll < 31)
        return hr_topic_purge(client, topic, NULL);
    if (roll < 43)
        return (roll < 37 ? hr_partitions_add : hr_partitions_delete)(client, topic, count, NULL);
    if (roll < 55)
        return hr_group_create(client, topic, group, NULL, NULL);
    if (roll < 58)
        return hr_group_delete(client, topic, hr_by_name(group), NULL);
    if (roll < 85)
        return (roll < 78 ? hr_group_join : hr_group_leave)(client, topic, hr_by_name(group), NULL);
    return change_users(client, dice);
}

static void act(struct world *world)
{
    struct dice *dice = &world->dice;
    uint32_t actor = dice_below(dice, ACTORS);
    struct hr_client *client = world->actors[actor];
    if (!dice_one_in(dice, 40)) {
        /* Or else a revoked user would spend a hash on each operation. */
        if (change_something(client, dice) == HR_BAD_CREDENTIALS)
            assert_int_equal(hr_login(client, "iggy", "iggy", NULL), HR_OK);
    } else if (actor < ACTORS - 1 || hr_login(client, any_name(dice), "secret", NULL) != HR_OK) {
        if (dice_one_in(dice, 2))
            (void)hr_logout(client, NULL);
        assert_int_equal(hr_login(client, "iggy", "iggy", NULL), HR_OK);
    }
}

static void *act_meanwhile(void *argument)
{
    struct world *world = argument;
    for (int i = 0; i < 10; i++)
        (void)change_something(world->actors[0], &world->dice);
    return NULL;
}

static void kill_under_load(struct world *world)
{
    pthread_t thread;
    uint32_t delay_us = dice_below(&world->dice, 3000);
    assert_int_equal(pthread_create(&thread, NULL, act_meanwhile, world), 0);
    usleep(delay_us);
    server_rig_kill(&world->rig);
    server_rig_start(&world->rig);
    pthread_join(thread, NULL);
}

static void replace_directory(struct world *world)
{
    /* A mirror that reconnects writes a record, so the old log is read to its end on another port.
     */
    struct server_rig *rig = &world->rig;
    struct server_rig aside;
    char from[300], to[300];
    server_rig_kill(rig);
    server_rig_open(&aside);
    (void)snprintf(from, sizeof from, "%s/data", rig->directory);
    (void)snprintf(to, sizeof to, "%s/data", aside.directory);
    assert_int_equal(rename(from, to), 0);
    server_rig_start(&aside);
    struct hr_client *usual = rig->client;
    rig->client = server_rig_connect(&aside, NULL);
    catch_up(world);
    rig->client = usual;
    server_rig_close(&aside);

    server_rig_start(rig);
    replica_clear(&world->replica);
    world->replica.cursor = (struct hr_change_cursor){0};
}

/* Watchers. */

static size_t list_groups(unsigned mask, uint8_t out[CHANGE_GROUP_COUNT])
{
    size_t count = 0;
    for (unsigned group = 1; group <= CHANGE_GROUP_COUNT; group++)
        if ((mask & change_group_bit((uint8_t)group)) != 0)
            out[count++] = (uint8_t)group;
    return count;
}

/* Any thread. */
static enum hr_status note_view(struct watcher *watcher, struct digests *views,
                                struct hr_error *err)
{
    const struct hr_mirror_view_info *view = NULL;
    enum hr_status status = hr_mirror_view(watcher->mirror, NULL, 0, &view, err);
    pthread_mutex_lock(&watcher->lock);
    if (status == HR_OK)
        digests_add(views, digest_of_items(view->items, view->cursor));
    pthread_mutex_unlock(&watcher->lock);
    hr_info_free(view);
    return status;
}

static enum hr_status open_mirror(struct watcher *watcher, struct hr_error *err)
{
    uint8_t groups[CHANGE_GROUP_COUNT];
    struct hr_mirror_options options = {.struct_size = sizeof options,
                                        .groups = groups,
                                        .group_count = list_groups(watcher->groups, groups)};
    char path[300];
    (void)snprintf(path, sizeof path, "%s/mirror", watcher->world->rig.directory);
    void *saved = NULL;
    enum hr_status status = HR_OK;
    if (watcher->mirror != NULL && watcher->manner == SAVING)
        status = hr_mirror_save(watcher->mirror, &saved, &options.saved_size, err);
    else if (watcher->mirror != NULL)
        status = hr_mirror_save_file(watcher->mirror, options.saved_file = path, err);
    options.saved = saved;
    (void)hr_mirror_free(watcher->mirror);
    watcher->mirror = NULL;
    if (status == HR_OK)
        status = hr_mirror_create(watcher->client, &options, &watcher->mirror, err);
    free(saved);
    return status;
}

static void nap(struct world *world)
{
    for (unsigned end = MIN(world->step + NAP_STEPS, STEPS); world->step < end;)
        usleep(5000);
}

static void *watch(void *argument)
{
    struct watcher *watcher = argument;
    struct hr_error err;
    enum hr_status status = HR_OK;
    while (status == HR_OK && !watcher->world->is_over) {
        const struct hr_mirror_event_info *event = NULL;
        uint64_t timeout_us = watcher->manner == EAGER ? HR_UNLIMITED : 2 * MILLISECOND_US;
        status = hr_mirror_next(watcher->mirror, timeout_us, &event, &err);
        watcher->rebuilds += status == HR_OK && event->is_rebuilt;
        hr_info_free(event);
        if (status == HR_OK)
            status = note_view(watcher, &watcher->views, &err);
        else if (status == HR_NO_MESSAGE || status == HR_CANCELLED)
            status = HR_OK;
        if (status != HR_OK || watcher->manner == EAGER || watcher->rebuilds == 0)
            continue;
        if (dice_one_in(&watcher->dice, watcher->manner == DROWSY ? 20 : 1000))
            nap(watcher->world);
        if (watcher->manner != DROWSY && dice_one_in(&watcher->dice, 50)) {
            watcher->resumptions++;
            status = open_mirror(watcher, &err);
        }
    }
    pthread_mutex_lock(&watcher->lock);
    watcher->failure = status != HR_OK ? err : (struct hr_error){0};
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

static void feed_page(struct watcher *watcher)
{
    struct follower *follower = &watcher->follower;
    const struct change_query *query = &follower->query;
    const struct hr_changes_info *info =
        ask(watcher->world, QUERY(.start = query->start, .after = &query->cursor,
                                  .page_token = query->has_token ? &query->token : NULL,
                                  .groups = query->groups.data, .group_count = query->groups.size,
                                  .limit = 1 + dice_below(&watcher->dice, 6)));
    struct buffer entries = {0};
    bool lists = info->phase == HR_PHASE_CURRENT;
    for (const struct hr_metadata *e = lists ? info->items : info->records; e; e = e->next) {
        struct change change = change_of(e);
        (lists ? change_put_item : change_put_record)(&entries, &change);
    }
    struct change_page page = {.status = info->status,
                               .phase = info->phase,
                               .has_next = info->next != NULL,
                               .has_more = info->has_more,
                               .has_token = info->current_page_token != NULL,
                               .head_op = info->head_op,
                               .entries = buffer_bytes(&entries)};
    if (page.has_next)
        page.next = *info->next;
    if (page.has_token)
        page.token = *info->current_page_token;
    struct hr_error err;
    const struct hr_mirror_event_info *event = NULL;
    assert_ok(follower_take(follower, &page, &event, &err));
    if (event != NULL) {
        watcher->rebuilds += event->is_rebuilt;
        digests_add(&watcher->views, digest_of_replica(&follower->view));
    }
    /* Now and then it is told that it has missed something, so that it is often rebuilding. */
    if (event != NULL && watcher->world->step < STEPS && dice_one_in(&watcher->dice, 8))
        assert_ok(follower_take(follower, &(struct change_page){.status = HR_CHANGES_EXPIRED},
                                &event, &err));
    hr_info_free(event);
    hr_info_free(info);
    buffer_free(&entries);
}

static void start_watchers(struct world *world)
{
    static const uint8_t masks[] = {0xff, 0x1f, 0xff, 0x6b, 0xff, 0x1f, 0xe0, 0x0b};
    struct hr_error err;
    for (size_t i = 0; i < ARRAY_LENGTH(world->watchers); i++) {
        struct watcher *watcher = &world->watchers[i];
        *watcher = (struct watcher){.world = world,
                                    .manner = (enum manner)MIN(i, (size_t)STEPPED),
                                    .groups = masks[i],
                                    .dice = {dice_next(&world->dice)}};
        pthread_mutex_init(&watcher->lock, NULL);
        if (watcher->manner == STEPPED) {
            follower_init(&watcher->follower, watcher->groups);
            continue;
        }
        watcher->client = server_rig_connect(&world->rig, NULL);
        assert_ok(open_mirror(watcher, &err));
        assert_int_equal(pthread_create(&watcher->thread, NULL, watch, watcher), 0);
    }
}

static bool all_are_current(struct world *world)
{
    catch_up(world);
    bool all = true;
    for (size_t i = 0; i < ARRAY_LENGTH(world->watchers); i++) {
        struct watcher *watcher = &world->watchers[i];
        if (watcher->manner == STEPPED)
            feed_page(watcher);
        pthread_mutex_lock(&watcher->lock);
        struct hr_error err = watcher->failure;
        all &= watcher->views.count > 0 &&
               shows(&watcher->views.items[watcher->views.count - 1], watcher->groups,
                     &world->states.items[world->states.count - 1]);
        pthread_mutex_unlock(&watcher->lock);
        assert_ok(err.status);
    }
    return all;
}

static void judge_views(struct world *world, struct digests *views, unsigned groups)
{
    assert_true(views->count > 0);
    for (const struct digest *view = views->items; view < views->items + views->count; view++)
        if (!was_real(world, view, groups))
            fail_msg("groups %#x showed a state at %" PRIu64 ".%" PRIu32 " that never was", groups,
                     view->cursor.op, view->cursor.ordinal);
    free(views->items);
}

static void end_watchers(struct world *world)
{
    world->is_over = true;
    hr_mirror_interrupt(world->watchers[EAGER].mirror);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(world->watchers[i].thread, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(world->watchers); i++) {
        struct watcher *watcher = &world->watchers[i];
        print_message("  groups %#04x: %zu views, %u rebuilds, %u resumptions\n", watcher->groups,
                      watcher->views.count, watcher->rebuilds, watcher->resumptions);
        judge_views(world, &watcher->views, watcher->groups);
        /* The start and the new directory make two, so any more are for evictions. */
        assert_true(watcher->rebuilds >= (watcher->manner == DROWSY ? 3 : 2));
        assert_true(watcher->resumptions > 0 || i < SAVING || i > SAVING_TO_FILE);
        assert_int_equal(hr_mirror_free(watcher->mirror), HR_OK);
        follower_free(&watcher->follower);
        pthread_mutex_destroy(&watcher->lock);
    }
}

static void run_seed(struct world *world)
{
    server_rig_open(&world->rig);
    world->rig.settings = (const char *[]){"change_log.resource_capacity=40",
                                           "change_log.activity_capacity=150", NULL};
    server_rig_start(&world->rig);
    world->rig.client = server_rig_connect(&world->rig, NULL);
    for (size_t i = 0; i < ACTORS; i++)
        world->actors[i] = server_rig_connect(&world->rig, NULL);
    start_watchers(world);
    struct digests glimpses = {0}; /* of a mirror that another thread is moving on */
    for (; world->step < STEPS; world->step++) {
        if (world->step == STEPS / 2)
            replace_directory(world);
        else if (world->step % KILL_STEPS == KILL_STEPS - 1)
            kill_under_load(world);
        else
            act(world);
        (void)note_view(&world->watchers[EAGER], &glimpses, NULL);
        catch_up(world);
        for (size_t i = THREADS; i < ARRAY_LENGTH(world->watchers); i++)
            if (dice_one_in(&world->dice, 2))
                feed_page(&world->watchers[i]);
    }
    await(all_are_current(world));
    end_watchers(world);
    judge_views(world, &glimpses, CHANGES_ALL_GROUPS);
    for (uint32_t kind = 0; kind <= UINT8_MAX; kind++)
        assert_int_equal(world->kinds[kind] > 0, hr_change_kind_name(kind) != NULL);
    print_message("  %zu commits\n", world->states.count);
    server_rig_close(&world->rig);
}

static void every_view_is_a_state_that_the_server_had(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(1, 10);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        print_message("HEADRACE_TEST_SEED=%" PRIu64 "\n", seed);
        struct world *world = calloc(1, sizeof *world);
        assert_non_null(world);
        world->dice.state = seed;
        world->replica.groups = CHANGES_ALL_GROUPS;
        run_seed(world);
        replica_clear(&world->replica);
        free(world->states.items);
        free(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_view_is_a_state_that_the_server_had)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
