#include <headrace/status.h>

#include "base/status_table.h"

const char *hr_status_name(enum hr_status status)
{
    const struct status_row *row = &status_table[status_index(status)];
    return row->status == status ? row->name : "unknown";
}
