/* Sets a benchmark up, runs it, and removes what it made. */
#pragma once

#include "command/command.h"

/* The call's flags are a struct bench_settings, with its defaults filled in. */
command_step bench_perform;
