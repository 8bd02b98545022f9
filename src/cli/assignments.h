/* Flags of the form KEY=VALUE that may be repeated. */
#pragma once

#include <headrace/value.h>

#include "support/settings.h"

MUST_USE enum hr_status assignments_check(const struct settings_list *list, const char *flag,
                                          struct hr_error *err);

/* For a list that has been checked. The caller frees the array, which points into `list`. */
struct hr_pair *assignments_split(const struct settings_list *list);
