/* The source `fluss`: a table of Apache Fluss, one JSON message a row. */
#pragma once

#include "connect/source.h"

extern const struct source_kind fluss_source;
