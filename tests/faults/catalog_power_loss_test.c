/* The change log and the rotation of the server's key, with the power cut at a random call. */
#include <inttypes.h>
#include <stdio.h>

#include "broker/changes.h"
#include "broker/view.h"
#include "client/mirror/replica.h"
#include "rig/broker_rig.h"
#include "rig/check.h"
#include "rig/seeds.h"

/* A reader that has seen every record, and so outlasts both evictions and crashes. */
struct reader_of_all {
    struct replica replica;
    uint64_t evictions;
};

static struct change_page ask(struct broker_rig *rig, struct change_query query,
                              struct buffer *storage)
{
    struct change_page page;
    query.limit = CHANGES_LIMIT_MAX;
    assert_rig(rig, broker_read_changes(&rig->client, &query, NULL, storage, &page, &rig->err),
               HR_OK);
    assert_int_equal(page.status, HR_CHANGES_OK);
    assert_false(page.has_more);
    return page;
}

static void put_item(void *out, const struct change *item)
{
    change_put_item(out, item);
}

/* Reads on, and then the records must have given the present state. */
static void catch_up(struct broker_rig *rig, struct reader_of_all *reader)
{
    struct replica *replica = &reader->replica;
    struct buffer records = {0}, items = {0}, replayed = {0};
    struct change_query query = {.start = replica->cursor.op > 0 ? HR_CHANGES_AFTER
                                                                 : HR_CHANGES_EARLIEST,
                                 .cursor = replica->cursor};
    struct change_page page = ask(rig, query, &records);
    struct reader r = reader_of(page.entries);
    for (struct change record; change_page_next(&page, &r, &record);)
        assert_true(replica_apply(replica, &record));
    replica->cursor = page.next;
    reader->evictions += page.oldest_op > 1;

    page = ask(rig, (struct change_query){.start = HR_CHANGES_CURRENT}, &items);
    assert_true(replica_list(replica, CHANGES_ALL_GROUPS, put_item, &replayed));
    assert_true(bytes_equal(buffer_bytes(&replayed), page.entries));
    buffer_free(&records);
    buffer_free(&items);
    buffer_free(&replayed);
}

static void change_something(struct broker_rig *rig, struct dice *dice)
{
    static const enum action actions[] = {
        ACTION_CREATE_TOPIC, ACTION_CREATE_TOPIC,      ACTION_UPDATE_TOPIC,
        ACTION_DELETE_TOPIC, ACTION_CREATE_PARTITIONS, ACTION_DELETE_PARTITIONS,
        ACTION_CREATE_GROUP, ACTION_CREATE_GROUP,      ACTION_DELETE_GROUP,
        ACTION_JOIN_GROUP,   ACTION_JOIN_GROUP,        ACTION_LEAVE_GROUP,
        ACTION_CREATE_TOKEN, ACTION_DELETE_TOKEN,
    };
    static const char *const names[] = {"a", "b", "c"};
    struct broker_change change = {.action = actions[dice_below(dice, ARRAY_LENGTH(actions))],
                                   .place = rig_place(names[dice_below(dice, 3)]),
                                   .name = bytes_of_text(names[dice_below(dice, 3)]),
                                   .count = 1 + dice_below(dice, 2)};
    change.place.group.name = change.name;
    enum hr_status status = rig_change(rig, change);
    assert_true(status != HR_IO || sim_is_dead(rig->sim));
}

static void lose_power(struct broker_rig *rig, struct dice *dice)
{
    broker_rig_kill(rig);
    sim_lose_power(rig->sim, dice);
}

static void records_and_state_agree_after_any_crash(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(10, 300);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        print_message("HEADRACE_TEST_SEED=%" PRIu64 "\n", seed);
        struct dice dice = {seed};
        struct reader_of_all reader = {.replica.groups = CHANGES_ALL_GROUPS};
        struct broker_rig *rig = broker_rig_create();
        rig->config.resource_changes_max = 12;
        rig->config.activity_changes_max = 40;
        for (int round = 0; round < 30; round++) {
            assert_rig(rig, broker_rig_open(rig), HR_OK);
            sim_die_after(rig->sim, 1 + dice_below(&dice, 150));
            do {
                catch_up(rig, &reader);
                change_something(rig, &dice);
            } while (!sim_is_dead(rig->sim));
            lose_power(rig, &dice);
            if (dice_one_in(&dice, 3)) {
                sim_die_after(rig->sim, dice_below(&dice, 40));
                broker_rig_open(rig);
                lose_power(rig, &dice);
            }
        }
        assert_true(reader.evictions > 0);
        replica_clear(&reader.replica);
        broker_rig_free(rig);
    }
}

enum { STREAMS = 200, NO_KEY = 0 };

static struct keyring ring_of(unsigned current, unsigned previous)
{
    struct hr_error err;
    struct keyring ring = {.encrypts_all = true};
    assert_ok(keyring_add(&ring, &(struct secret_key){{(uint8_t)current}}, &err));
    if (previous != NO_KEY)
        assert_ok(keyring_add(&ring, &(struct secret_key){{(uint8_t)previous}}, &err));
    return ring;
}

/* Starts with these keys, reads the message, and counts the streams with so many wraps. */
static unsigned start_and_count(struct broker_rig *rig, struct keyring ring, size_t wraps)
{
    static struct rig_messages messages;
    rig->keyring = ring;
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_rig(rig, rig_poll(rig, "t", 0, POLL_FROM_FIRST, false, &messages), HR_OK);
    assert_int_equal(messages.count, 1);
    struct view view;
    unsigned count = 0;
    assert_rig(rig, view_open(&view, &rig->client, ACTION_READ_OWN, NULL, &rig->err), HR_OK);
    for (const struct stream *s = NULL; (s = state_next_stream(view.state, s)) != NULL;)
        count += s->wraps.count == wraps;
    view_close(&view);
    broker_rig_close(rig);
    return count;
}

/* `safe` is the one key that must open everything meanwhile. True if the cut left a part done. */
static bool interrupt_step(struct broker_rig *rig, struct dice *dice, struct keyring ring,
                           unsigned safe)
{
    rig->keyring = ring;
    sim_die_after(rig->sim, dice_below(dice, 200));
    broker_rig_open(rig);
    lose_power(rig, dice);
    unsigned done = start_and_count(rig, ring_of(safe, NO_KEY), ring.kek_count);
    assert_int_equal(start_and_count(rig, ring, ring.kek_count), STREAMS);
    return done > 0 && done < STREAMS;
}

static void an_interrupted_rotation_loses_no_key_and_completes(void **state)
{
    (void)state;
    struct hr_error err;
    struct dice dice = {1};
    struct broker_rig *rig = broker_rig_create();
    rig->keyring = ring_of(1, NO_KEY);
    assert_rig(rig, broker_rig_open(rig), HR_OK);
    assert_rig(rig, rig_create_topic(rig, "t", 1, DURABILITY_PERSISTED, DURABILITY_PERSISTED),
               HR_OK);
    assert_rig(rig, rig_send(rig, "t", 0, 0, 1, NULL), HR_OK);
    for (unsigned i = 1; i < STREAMS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%u", i);
        struct broker_change change = {.action = ACTION_CREATE_STREAM, .name = bytes_of_text(name)};
        assert_rig(rig, rig_change(rig, change), HR_OK);
    }
    broker_rig_close(rig);

    unsigned additions = 0, removals = 0;
    for (unsigned old = 1; additions < 5 || removals < 5; old++) {
        assert_true(old < 200);
        additions += interrupt_step(rig, &dice, ring_of(old + 1, old), old);
        struct keyring ring = ring_of(old + 1, NO_KEY), retired = ring_of(old, NO_KEY);
        assert_ok(keyring_retire(&ring, &retired.keks[0].fingerprint, &err));
        removals += interrupt_step(rig, &dice, ring, old + 1);
    }
    broker_rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_and_state_agree_after_any_crash),
        cmocka_unit_test(an_interrupted_rotation_loses_no_key_and_completes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
