#include "cli/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "command/show.h"

#define REDRAW_US (100 * MILLISECOND_US)
#define BAR "####################"
#define BAR_WIDTH ((int)sizeof BAR - 1)

void progress_start(struct progress *progress, uint64_t total_bytes, bool reads_terminal)
{
    *progress = (struct progress){.total_bytes = total_bytes,
                                  .started_us = clock_steady_us(),
                                  .is_wanted = isatty(STDERR_FILENO) && !reads_terminal};
}

/* A line that wrapped could not be drawn over. */
static int usable_columns(void)
{
    struct winsize size;
    return (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80) - 1;
}

void progress_advance(struct progress *progress, uint64_t bytes, uint64_t messages)
{
    progress->bytes += bytes;
    uint64_t now_us = clock_steady_us();
    if (!progress->is_wanted || (progress->is_drawn && now_us - progress->drawn_us < REDRAW_US))
        return;
    progress->is_drawn = true;
    progress->drawn_us = now_us;

    char bar[64] = "";
    if (progress->total_bytes != UINT64_MAX) {
        /* A file may have grown since its size was taken. */
        double done = (double)progress->bytes / (double)MAX(progress->total_bytes, 1U);
        done = MIN(done, 1.0);
        (void)snprintf(bar, sizeof bar, "[%-*.*s] %3d%%  ", BAR_WIDTH, (int)(done * BAR_WIDTH), BAR,
                       (int)(done * 100));
    }
    double seconds = (double)MAX(now_us - progress->started_us, REDRAW_US) / SECOND_US;
    char line[192];
    (void)snprintf(line, sizeof line, "%s%" PRIu64 " message%s  %s  %.0f/s", bar, messages,
                   plural(messages), show_size(progress->bytes).text, (double)messages / seconds);
    (void)fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
}

void progress_erase(struct progress *progress)
{
    if (progress->is_drawn)
        (void)fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}
