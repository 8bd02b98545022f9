#include "cli/bar.h"

static void bar_begin(struct observer *observer, uint64_t total_bytes)
{
    struct bar *bar = CONTAINER_OF(observer, struct bar, observer);
    progress_erase(&bar->progress);
    progress_start(&bar->progress, total_bytes, false);
    bar->messages = 0;
}

static void bar_advance(struct observer *observer, uint64_t bytes, uint64_t records)
{
    struct bar *bar = CONTAINER_OF(observer, struct bar, observer);
    bar->messages += records;
    progress_advance(&bar->progress, bytes, bar->messages);
}

struct bar bar_new(void)
{
    return (struct bar){.observer = {bar_begin, bar_advance}};
}
