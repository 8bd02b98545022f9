/* Shows how far the work on a backup or a data directory has come. */
#pragma once

#include "cli/progress.h"
#include "maintenance/contents.h"

struct bar {
    struct observer observer;
    struct progress progress;
    uint64_t messages;
};

struct bar bar_new(void);
