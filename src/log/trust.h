/* The ranges of a segment that can be sent unread: this process wrote or verified them, and has not
 * seen them leave memory since. Forgetting a range is always safe. Zeroed memory trusts nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trust {
    struct trusted_range {
        uint32_t from, to;
    } ranges[4];
};

bool trust_covers(const struct trust *trust, uint32_t from, uint32_t to);
void trust_add(struct trust *trust, uint32_t from, uint32_t to);

/* Something at `position` was not in memory. The kernel's read-ahead may now bring in anything
 * after it, unverified. */
void trust_withdraw(struct trust *trust, uint32_t position);

/* All before `position` is being dropped from memory. */
void trust_withdraw_below(struct trust *trust, uint32_t position);
