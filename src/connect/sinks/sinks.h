/* The kinds of sink. docs/sinks.md describes them. */
#pragma once

#include "connect/sink.h"

extern const struct sink_kind http_sink, jsonl_sink, postgres_sink, stdout_sink;
