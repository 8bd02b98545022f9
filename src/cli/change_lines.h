/* Records and items of the metadata change log, a line each. */
#pragma once

#include <headrace/changes.h>

#include "cli/printer.h"

/* `log_id` is NULL for an item. In JSON, a record also gets the cursor that stands behind it. */
void change_lines_add(struct printer *printer, const struct hr_metadata *entry,
                      const struct hr_u128 *log_id);
