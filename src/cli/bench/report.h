/* A benchmark's result, for people or as JSON. */
#pragma once

#include "cli/bench/run.h"

/* Writes to standard output. */
void bench_report(const struct bench_settings *settings, const struct bench_result *result,
                  bool json);
