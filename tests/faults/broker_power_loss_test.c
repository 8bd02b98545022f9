/* The whole broker, catalog and offsets included, under random requests, with the power cut at a
 * random call to the disk. Its own threads run too, so a seed fixes the requests and the point of
 * the cut, but not quite what the disk was doing by then. Every third seed encrypts. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "rig/broker_rig.h"
#include "rig/check.h"
#include "rig/seeds.h"

enum { TOPICS = 4, PARTITIONS = 2, CRASHES_PER_SEED = 10, MESSAGES_MAX = 4096 };

static const char *const names[TOPICS] = {"rr", "pr", "rp", "pp"};

struct partition_model {
    uint64_t numbers[MESSAGES_MAX]; /* with the one send that may have been cut short */
    uint32_t sent, acknowledged, safe;
    /* Commits only go forward, so the stored offset lies between two. */
    uint64_t offset_sent, offset_acknowledged, offset_safe;
};

struct topic_model {
    bool exists;
    bool may_exist_or_not, may_be_purged;
    struct partition_model partitions[PARTITIONS];
};

struct world {
    struct broker_rig *rig;
    struct dice dice;
    struct topic_model topics[TOPICS];
    uint64_t next_number;
    struct rig_messages got;
};

static enum durability durability_of(size_t topic, size_t which)
{
    return names[topic][which] == 'p' ? DURABILITY_PERSISTED : DURABILITY_REPLICATED;
}

static enum hr_status send_batch(struct world *world, size_t topic, uint32_t id)
{
    struct partition_model *model = &world->topics[topic].partitions[id];
    uint32_t count = 1 + dice_below(&world->dice, 4);
    uint64_t first = world->next_number;
    for (uint32_t i = 0; i < count; i++)
        model->numbers[model->sent++] = world->next_number++;
    uint64_t base_offset = 0;
    enum hr_status status = rig_send(world->rig, names[topic], id, first, count, &base_offset);
    if (status != HR_OK)
        return status;
    assert_int_equal(base_offset, model->acknowledged);
    model->acknowledged = model->sent;
    if (durability_of(topic, 0) == DURABILITY_PERSISTED)
        model->safe = model->sent;
    return HR_OK;
}

static enum hr_status consume(struct world *world, size_t topic, uint32_t id)
{
    struct partition_model *model = &world->topics[topic].partitions[id];
    model->offset_sent = model->acknowledged;
    enum hr_status status =
        rig_poll(world->rig, names[topic], id, POLL_FROM_NEXT, true, &world->got);
    if (status != HR_OK)
        return status;
    assert_int_equal(world->got.count, model->acknowledged - model->offset_acknowledged);
    model->offset_acknowledged = model->acknowledged;
    if (durability_of(topic, 1) == DURABILITY_PERSISTED)
        model->offset_safe = model->acknowledged;
    return HR_OK;
}

static enum hr_status change_topic(struct world *world, size_t topic, enum action action)
{
    struct topic_model *model = &world->topics[topic];
    enum hr_status status = action == ACTION_CREATE_TOPIC
                                ? rig_create_topic(world->rig, names[topic], PARTITIONS,
                                                   durability_of(topic, 0), durability_of(topic, 1))
                                : rig_act(world->rig, action, names[topic]);
    if (status == HR_OK)
        *model = (struct topic_model){.exists = action != ACTION_DELETE_TOPIC};
    else if (action == ACTION_PURGE_TOPIC)
        model->may_be_purged = true;
    else
        model->may_exist_or_not = true;
    return status;
}

static enum hr_status step(struct world *world)
{
    size_t topic = dice_below(&world->dice, TOPICS);
    uint32_t id = dice_below(&world->dice, PARTITIONS);
    uint32_t roll = dice_below(&world->dice, 100);
    if (!world->topics[topic].exists)
        return change_topic(world, topic, ACTION_CREATE_TOPIC);
    if (roll < 4)
        return change_topic(world, topic, roll < 2 ? ACTION_DELETE_TOPIC : ACTION_PURGE_TOPIC);
    if (roll < 35)
        return consume(world, topic, id);
    if (roll >= 40)
        return send_batch(world, topic, id);
    enum hr_status status = rig_flush(world->rig, names[topic], id);
    struct partition_model *model = &world->topics[topic].partitions[id];
    if (status == HR_OK)
        model->safe = model->acknowledged;
    return status;
}

/* NULL, or what is wrong. */
static const char *check_partition(struct world *world, size_t topic, uint32_t id, bool power_lost)
{
    struct partition_model *model = &world->topics[topic].partitions[id];
    struct rig_messages *got = &world->got;
    if (rig_poll(world->rig, names[topic], id, POLL_FROM_FIRST, false, got) != HR_OK)
        return world->rig->err.message;
    if (got->count < (power_lost ? model->safe : model->acknowledged))
        return "acknowledged messages are lost";
    if (got->first_offset != 0 || got->count > model->sent ||
        memcmp(got->numbers, model->numbers, got->count * sizeof *got->numbers) != 0)
        return "the messages are not those that were sent, in their order";
    uint64_t offset = rig_offset(world->rig, names[topic], id, 1).next;
    uint64_t promised = power_lost ? model->offset_safe : model->offset_acknowledged;
    if (offset > MIN(model->offset_sent, got->count) || offset < MIN(promised, got->count))
        return "the consumer's offset is wrong";
    model->sent = model->acknowledged = model->safe = got->count;
    model->offset_sent = model->offset_acknowledged = model->offset_safe = offset;
    return NULL;
}

static bool is_empty(struct world *world, size_t topic)
{
    for (uint32_t id = 0; id < PARTITIONS; id++)
        if (rig_poll(world->rig, names[topic], id, POLL_FROM_FIRST, false, &world->got) != HR_OK ||
            world->got.count > 0)
            return false;
    return true;
}

static const char *check(struct world *world, bool power_lost)
{
    unsigned with_data = 0;
    for (size_t topic = 0; topic < TOPICS; topic++) {
        struct topic_model *model = &world->topics[topic];
        bool exists = rig_has_topic(world->rig, names[topic]);
        if (exists != model->exists && !model->may_exist_or_not)
            return exists ? "a deleted topic is back" : "a topic is lost";
        if (exists != model->exists || (model->may_be_purged && is_empty(world, topic)))
            *model = (struct topic_model){.exists = exists};
        model->may_exist_or_not = model->may_be_purged = false;
        for (uint32_t id = 0; exists && id < PARTITIONS; id++) {
            const char *problem = check_partition(world, topic, id, power_lost);
            if (problem != NULL)
                return problem;
            with_data += model->partitions[id].sent > 0;
        }
    }
    const char *first = "/00000000000000000000.segment";
    unsigned of_offsets = sim_count_paths(world->rig->sim, "0001/00000000000000000000.segment");
    if (sim_count_paths(world->rig->sim, first) != with_data + of_offsets)
        return "files of a deleted partition are left";
    return transcript_has(&world->rig->transcript, "damaged") ? "a crash was taken for damage"
                                                              : NULL;
}

/* True if it was a power loss. */
static bool crash(struct world *world)
{
    broker_rig_kill(world->rig);
    bool power_lost = !dice_one_in(&world->dice, 4);
    if (power_lost)
        sim_lose_power(world->rig->sim, &world->dice);
    else
        sim_revive(world->rig->sim);
    return power_lost;
}

static const char *run_rounds(struct world *world, unsigned *crashes)
{
    struct broker_rig *rig = world->rig;
    bool power_lost = false;
    for (int round = 0; round < CRASHES_PER_SEED; round++, ++*crashes) {
        for (; dice_one_in(&world->dice, 3); ++*crashes) { /* during the start */
            sim_die_after(rig->sim, dice_below(&world->dice, 40));
            broker_rig_open(rig);
            power_lost |= crash(world);
        }
        if (broker_rig_open(rig) != HR_OK)
            return rig->err.message;
        const char *problem = check(world, power_lost);
        if (problem != NULL)
            return problem;
        sim_die_after(rig->sim, 1 + dice_below(&world->dice, 400));
        for (int i = 0; i < 300 && step(world) == HR_OK; i++)
            continue;
        power_lost = crash(world);
    }
    return NULL;
}

static bool run_seed(uint64_t seed, const char *unsynced_files, unsigned *crashes)
{
    struct world *world = calloc(1, sizeof *world);
    assert_non_null(world);
    world->dice.state = seed;
    world->rig = broker_rig_create();
    world->rig->config.limits.sync_interval_us = seed % 2 == 0 ? MILLISECOND_US : SECOND_US;
    struct keyring *ring = &world->rig->keyring;
    ring->encrypts_all = seed % 3 == 0;
    if (ring->encrypts_all)
        assert_int_equal(keyring_add(ring, &(struct secret_key){{1}}, NULL), HR_OK);
    if (unsynced_files != NULL)
        sim_ignore_syncs(world->rig->sim, SIM_SYNC, unsynced_files);
    const char *problem = run_rounds(world, crashes);
    if (problem != NULL)
        print_message("HEADRACE_TEST_SEED=%" PRIu64 ": %s\n", seed, problem);
    broker_rig_free(world->rig);
    free(world);
    return problem == NULL;
}

static void promises_hold_through_crashes(void **state)
{
    (void)state;
    unsigned crashes = 0;
    struct seeds seeds = seeds_to_run(30, 600);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        assert_true(run_seed(seed, NULL, &crashes));
    print_message("%u crashes\n", crashes);
}

static void the_rig_catches_a_catalog_that_is_not_synced(void **state)
{
    (void)state;
    unsigned crashes = 0;
    for (uint64_t seed = 1; run_seed(seed, "catalog.db-wal", &crashes); seed++)
        assert_true(seed < 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_through_crashes),
        cmocka_unit_test(the_rig_catches_a_catalog_that_is_not_synced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
