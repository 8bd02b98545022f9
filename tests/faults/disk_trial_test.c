/* The trial disk must act as a real one does, and leave its base alone. */
#include "base/checksum.h"
#include "disk/trial.h"
#include "rig/check.h"
#include "rig/log_rig.h"
#include "rig/seeds.h"

static const char *const paths[] = {"a", "b", "c", "old/a", "old/b", "new/a"};

static const char *any_path(struct dice *dice)
{
    return paths[dice_below(dice, ARRAY_LENGTH(paths))];
}

static enum hr_status change_file(struct disk *disk, struct dice *dice)
{
    static const enum disk_mode modes[] = {DISK_EXISTING, DISK_CREATE, DISK_CREATE,
                                           DISK_CREATE_EMPTY};
    const char *path = any_path(dice);
    struct disk_file *file = NULL;
    struct buffer data = {0};
    rig_body(dice_next(dice), 1 + dice_below(dice, 10000), &data);
    uint64_t position = dice_below(dice, 20000);
    bool truncates = dice_one_in(dice, 4);
    enum hr_status status = path[0] == 'n' ? disk_make_dir(disk, "new", NULL) : HR_OK;
    if (status == HR_OK)
        status = disk_open(disk, path, modes[dice_below(dice, ARRAY_LENGTH(modes))], &file, NULL);
    if (status == HR_OK)
        status = truncates ? disk_truncate(file, position, NULL)
                           : disk_write(file, buffer_bytes(&data), position, NULL);
    disk_close(file);
    buffer_free(&data);
    return status;
}

static enum hr_status change(struct disk *disk, uint64_t seed)
{
    struct dice dice = {seed};
    if (dice_one_in(&dice, 6))
        return disk_remove(disk, any_path(&dice), NULL);
    if (!dice_one_in(&dice, 5))
        return change_file(disk, &dice);
    uint32_t from = dice_below(&dice, 3);
    return disk_rename(disk, paths[from], paths[(from + 1 + dice_below(&dice, 2)) % 3], NULL);
}

/* Of every name and byte, whatever the order of a listing. */
static uint64_t digest(struct disk *disk)
{
    static const char *const dirs[] = {".", "old", "new"};
    struct hr_error err;
    uint64_t sum = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(dirs); i++) {
        struct buffer names = {0};
        assert_ok(disk_list(disk, dirs[i], &names, &err));
        for (const char *name = NULL; (name = disk_list_next(&names, name)) != NULL;)
            sum += checksum_seeded(name, strlen(name), i);
        buffer_free(&names);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++) {
        struct buffer content = {0};
        if (disk_read_file(disk, paths[i], MIB, &content, NULL) == HR_OK)
            sum += checksum_seeded(content.data, content.size, 100 + i);
        buffer_free(&content);
    }
    return sum;
}

static struct sim *furnished(uint64_t seed)
{
    struct hr_error err;
    struct sim *sim = sim_create();
    assert_ok(disk_make_dir(sim_disk(sim), "old", &err));
    for (uint64_t i = 0; i < 5; i++)
        change(sim_disk(sim), seed * 1000 + i);
    return sim;
}

static void it_acts_as_a_disk_does_and_its_base_stays(void **state)
{
    (void)state;
    struct hr_error err;
    struct seeds seeds = seeds_to_run(100, 3000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct sim *base = furnished(seed);
        struct sim *twin = furnished(seed);
        uint64_t before = digest(sim_disk(base));
        struct disk *trial = NULL;
        assert_ok(disk_trial_open(sim_disk(base), GIB, &trial, &err));
        for (uint64_t step = seed * 1000 + 5; step % 1000 < 40; step++)
            if (change(trial, step) != change(sim_disk(twin), step) ||
                digest(trial) != digest(sim_disk(twin)))
                fail_msg("seed %llu differs at step %llu", (unsigned long long)seed,
                         (unsigned long long)step % 1000);
        disk_trial_close(trial);
        assert_int_equal(digest(sim_disk(base)), before);
        sim_free(base);
        sim_free(twin);
    }
}

static void it_is_full_at_its_bound(void **state)
{
    (void)state;
    static const uint8_t page[4096];
    struct hr_error err;
    struct sim *base = sim_create();
    struct disk *trial = NULL;
    struct disk_file *file = NULL;
    assert_ok(disk_trial_open(sim_disk(base), 2 * sizeof page, &trial, &err));
    assert_ok(disk_open(trial, "a", DISK_CREATE, &file, &err));
    assert_ok(disk_write(file, (struct bytes){page, sizeof page}, 100, &err));
    assert_status(disk_write(file, (struct bytes){page, 1}, 2 * sizeof page, &err), HR_DISK_FULL);
    disk_close(file);
    disk_trial_close(trial);
    sim_free(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_acts_as_a_disk_does_and_its_base_stays),
        cmocka_unit_test(it_is_full_at_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
