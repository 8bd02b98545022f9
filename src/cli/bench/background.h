/* The run that measures the background producer, as an application would use it. */
#pragma once

#include "cli/bench/run.h"

/* One thread makes one call a message. The time runs until the shutdown has returned, and then the
 * topic has to hold every message. A stop signal makes it fail. */
MUST_USE enum hr_status bench_background(const struct bench_stage *stage, struct bench_plan plan,
                                         struct bench_result *out, struct hr_error *err);
