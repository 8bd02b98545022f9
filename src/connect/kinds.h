/* The sources and sinks that a config can name. */
#pragma once

#include "connect/sink.h"
#include "connect/source.h"

enum { KINDS_MAX = 32 };

/* One of the two is set, but for the empty row that ends the table. */
struct kind {
    const struct source_kind *source;
    const struct sink_kind *sink;
};

extern const struct kind kinds[];

/* NULL for the last row. */
const struct connector_kind *kind_base(struct kind kind);
