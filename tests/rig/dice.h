/* Seeded randomness, so that a failing test can be run again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

uint64_t dice_next(struct dice *dice);

/* From 0 to `bound` - 1. */
uint32_t dice_below(struct dice *dice, uint64_t bound);

bool dice_one_in(struct dice *dice, uint32_t n);
