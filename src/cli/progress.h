/* One line on standard error that shows how far an input has been read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    uint64_t total_bytes; /* or UINT64_MAX, which leaves out the bar */
    uint64_t bytes;
    uint64_t started_us, drawn_us;
    bool is_wanted, is_drawn;
};

/* Nothing is ever drawn unless standard error is a terminal, nor over lines that are being typed.
 */
void progress_start(struct progress *progress, uint64_t total_bytes, bool reads_terminal);

/* Draws at most ten times a second. */
void progress_advance(struct progress *progress, uint64_t bytes, uint64_t messages);

/* Call before anything else is written to standard error. */
void progress_erase(struct progress *progress);
