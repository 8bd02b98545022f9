/* Hears how far a backup, a restore or a check has come, on the caller's thread. */
#pragma once

#include <stdint.h>

struct observer {
    void (*begin)(struct observer *observer, uint64_t total_bytes); /* of each pass */
    void (*advance)(struct observer *observer, uint64_t bytes, uint64_t records);
};
