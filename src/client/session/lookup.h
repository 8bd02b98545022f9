/* Looking up a server's addresses without holding up a loop. Thread: that loop's. */
#pragma once

#include "base/task.h"
#include "net/address.h"

struct lookup;

/* Exactly one of `addresses` and `error` is NULL. The lookup is gone afterwards. */
typedef void lookup_done(void *context, const struct address_list *addresses,
                         const struct hr_error *error);

MUST_USE enum hr_status lookup_start(const char *name, struct executor *executor, lookup_done *done,
                                     void *context, struct lookup **out, struct hr_error *err);

/* `done` will not be called, and the executor no longer used. Accepts NULL. */
void lookup_abandon(struct lookup *lookup);
