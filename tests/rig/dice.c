#include "rig/dice.h"

#include "base/checksum.h"

uint64_t dice_next(struct dice *dice)
{
    dice->state = checksum_seeded(&dice->state, sizeof dice->state, 1);
    return dice->state;
}

uint32_t dice_below(struct dice *dice, uint64_t bound)
{
    return (uint32_t)(dice_next(dice) % bound);
}

bool dice_one_in(struct dice *dice, uint32_t n)
{
    return dice_below(dice, n) == 0;
}
