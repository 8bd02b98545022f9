/* Whole files on the simulated disk. A failure aborts. */
#pragma once

#include "disk/disk.h"

/* Makes its directories too. */
void files_put(struct disk *disk, const char *path, struct bytes content);

/* Visits every file of a data directory. */
typedef void files_visit(void *context, const char *path, struct bytes content);
void files_walk(struct disk *disk, files_visit *visit, void *context);
