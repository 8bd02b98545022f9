#include "log/trust.h"

#include "base/compiler.h"

bool trust_covers(const struct trust *trust, uint32_t from, uint32_t to)
{
    for (size_t i = 0; i < ARRAY_LENGTH(trust->ranges); i++)
        if (trust->ranges[i].from <= from && to <= trust->ranges[i].to)
            return true;
    return false;
}

void trust_add(struct trust *trust, uint32_t from, uint32_t to)
{
    struct trusted_range *smallest = &trust->ranges[0];
    for (size_t i = 0; i < ARRAY_LENGTH(trust->ranges); i++) {
        struct trusted_range *range = &trust->ranges[i];
        if (range->from <= to && from <= range->to) {
            from = MIN(from, range->from);
            to = MAX(to, range->to);
            *range = (struct trusted_range){0};
        }
        if (range->to - range->from < smallest->to - smallest->from)
            smallest = range;
    }
    *smallest = (struct trusted_range){from, to};
}

void trust_withdraw(struct trust *trust, uint32_t position)
{
    for (size_t i = 0; i < ARRAY_LENGTH(trust->ranges); i++) {
        struct trusted_range *range = &trust->ranges[i];
        if (range->from >= position)
            *range = (struct trusted_range){0};
        else
            range->to = MIN(range->to, position);
    }
}

void trust_withdraw_below(struct trust *trust, uint32_t position)
{
    for (size_t i = 0; i < ARRAY_LENGTH(trust->ranges); i++) {
        struct trusted_range *range = &trust->ranges[i];
        if (range->to <= position)
            *range = (struct trusted_range){0};
        else
            range->from = MAX(range->from, position);
    }
}
