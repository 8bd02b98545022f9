/* How partitions are spread over a group's members. */
#include "catalog/balance.h"
#include "rig/check.h"
#include "rig/dice.h"

enum { MEMBERS_MAX = 9, SHARES_MAX = 40 };

struct spread {
    bool present[MEMBERS_MAX];
    struct share shares[SHARES_MAX];
    uint32_t share_count;
};

static uint32_t rebalance(struct spread *spread)
{
    struct member members[MEMBERS_MAX];
    uint32_t count = 0;
    for (uint32_t id = 0; id < MEMBERS_MAX; id++)
        if (spread->present[id])
            members[count++] = (struct member){.id = id};
    if (count > 0)
        assert_true(balance_shares(spread->shares, spread->share_count, members, count));
    return count;
}

static void check_fairness(const struct spread *spread, uint32_t member_count)
{
    uint32_t held[MEMBERS_MAX] = {0};
    for (uint32_t i = 0; i < spread->share_count; i++) {
        assert_in_range(spread->shares[i].heir, 0, MEMBERS_MAX - 1);
        assert_true(spread->present[spread->shares[i].owner]);
        held[spread->shares[i].heir]++;
    }
    uint32_t even = spread->share_count / member_count;
    for (uint32_t id = 0; id < MEMBERS_MAX; id++)
        assert_in_range(held[id], spread->present[id] ? even : 0,
                        spread->present[id] ? even + 1 : 0);
}

static void any_joins_and_leaves_stay_fair_and_move_only_what_they_must(void **state)
{
    (void)state;
    struct dice dice = {1};
    for (uint32_t share_count = 0; share_count <= SHARES_MAX; share_count++) {
        struct spread spread = {.share_count = share_count};
        for (uint32_t i = 0; i < share_count; i++)
            spread.shares[i].owner = spread.shares[i].heir = NO_MEMBER;
        spread.present[0] = true;
        rebalance(&spread);
        for (int round = 0; round < 300; round++) {
            struct spread before = spread;
            uint32_t id = 1 + dice_below(&dice, MEMBERS_MAX - 1);
            spread.present[id] = !spread.present[id];
            check_fairness(&spread, rebalance(&spread));
            for (uint32_t i = 0; i < share_count; i++) {
                const struct share *was = &before.shares[i];
                struct share *is = &spread.shares[i];
                if (was->owner != id)
                    assert_int_equal(is->owner, was->owner); /* never taken without a handover */
                if (is->heir != was->heir)
                    assert_true(is->heir == id || was->heir == id);
                if (dice_one_in(&dice, 2))
                    is->owner = is->heir;
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_joins_and_leaves_stay_fair_and_move_only_what_they_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
