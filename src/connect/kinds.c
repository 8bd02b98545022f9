#include "connect/kinds.h"

/* One line a kind, such as {.sink = &some_sink}. */
const struct kind kinds[] = {
    {0},
};

_Static_assert(ARRAY_LENGTH(kinds) <= KINDS_MAX, "raise KINDS_MAX");

const struct connector_kind *kind_base(struct kind kind)
{
    if (kind.source != NULL)
        return &kind.source->base;
    return kind.sink != NULL ? &kind.sink->base : NULL;
}
