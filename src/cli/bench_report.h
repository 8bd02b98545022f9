/* A benchmark's result, for people or as JSON. */
#pragma once

#include "cli/bench_run.h"

/* Leaves it to the caller to check `out` for a failed write. */
MUST_USE enum hr_status bench_report(const struct bench_settings *settings,
                                     const struct bench_result *result, FILE *out,
                                     struct hr_error *err);
