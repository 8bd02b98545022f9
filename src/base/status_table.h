/* The statuses without the gaps between their numbers, for tables that have a place for each. */
#pragma once

#include <headrace/status.h>
#include <stddef.h>

enum { STATUS_COUNT = 102 };

struct status_row {
    enum hr_status status;
    const char *name;
};

extern const struct status_row status_table[STATUS_COUNT];

/* An unknown status shares the place of HR_OK. */
size_t status_index(enum hr_status status);
