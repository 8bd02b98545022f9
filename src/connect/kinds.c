#include "connect/kinds.h"

#include "connect/sinks/sinks.h"
#include "connect/sources/fluss/fluss.h"
#include "connect/sources/kafka/source.h"

const struct kind kinds[] = {
    {.source = &kafka_source},
    {.sink = &http_sink},
    {.sink = &jsonl_sink},
    {.sink = &postgres_sink},
    {.sink = &stdout_sink},
    {.source = &fluss_source},
    {0},
};

_Static_assert(ARRAY_LENGTH(kinds) <= KINDS_MAX, "raise KINDS_MAX");

const struct connector_kind *kind_base(struct kind kind)
{
    if (kind.source != NULL)
        return &kind.source->base;
    return kind.sink != NULL ? &kind.sink->base : NULL;
}
