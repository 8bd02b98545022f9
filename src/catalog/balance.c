#include "catalog/balance.h"

#include <assert.h>
#include <stdlib.h>

/* By member id. */
struct load {
    bool is_member;
    uint32_t held, room;
};

struct loads {
    struct load *items;
    uint32_t count;
};

static struct load *load_of(struct loads loads, uint32_t id)
{
    return id < loads.count && loads.items[id].is_member ? &loads.items[id] : NULL;
}

static bool take(struct loads loads, uint32_t id)
{
    struct load *load = load_of(loads, id);
    if (load == NULL || load->room == 0)
        return false;
    load->room--;
    return true;
}

/* The odd partitions go first to members that already hold more than the even part. */
static void set_quotas(struct loads loads, uint32_t share_count, uint32_t member_count)
{
    uint32_t even = share_count / member_count;
    uint32_t odd = share_count % member_count;
    for (int holding_more = 1; holding_more >= 0; holding_more--) {
        for (struct load *load = loads.items; load < loads.items + loads.count; load++) {
            if (!load->is_member || (load->held > even) != holding_more)
                continue;
            load->room = even + (odd > 0);
            odd -= odd > 0;
        }
    }
}

bool balance_shares(struct share *shares, uint32_t share_count, const struct member *members,
                    uint32_t member_count)
{
    assert(member_count > 0);
    struct loads loads = {.count = members[member_count - 1].id + 1};
    loads.items = calloc(loads.count, sizeof *loads.items);
    if (loads.items == NULL)
        return false;
    for (uint32_t i = 0; i < member_count; i++)
        loads.items[members[i].id].is_member = true;
    struct share *end = shares + share_count;
    for (struct share *share = shares; share < end; share++)
        if (load_of(loads, share->heir) != NULL)
            loads.items[share->heir].held++;
    set_quotas(loads, share_count, member_count);

    for (struct share *share = shares; share < end; share++)
        if (!take(loads, share->heir))
            share->heir = NO_MEMBER;
    uint32_t turn = 0;
    for (struct share *share = shares; share < end; share++) {
        if (share->heir == NO_MEMBER && take(loads, share->owner))
            share->heir = share->owner;
        for (; share->heir == NO_MEMBER; turn = (turn + 1) % member_count)
            if (take(loads, members[turn].id))
                share->heir = members[turn].id;
        if (load_of(loads, share->owner) == NULL)
            share->owner = share->heir;
    }
    free(loads.items);
    return true;
}
