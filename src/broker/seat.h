/* Finds a consumer's partition and decides whether it may use it. */
#pragma once

#include "broker/consume.h"
#include "broker/view.h"

enum seat_use { SEAT_TO_LOOK, SEAT_TO_COMMIT, SEAT_TO_POLL };

/* On success the view is open, so that ownership cannot change yet, and `out` holds a reference to
 * the partition. The view's `found.group` is set for a group. */
MUST_USE enum hr_status seat_take(struct broker_client *client, const struct seat *seat,
                                  enum seat_use use, struct view *view, struct taken_seat *out,
                                  struct hr_error *err);

/* The same in a view that is open for consuming the seat's topic, and stays so. */
MUST_USE enum hr_status seat_find(struct broker_client *client, const struct seat *seat,
                                  enum seat_use use, struct view *view, struct taken_seat *out,
                                  struct hr_error *err);

/* Without its note. */
struct stored_offset seat_stored_offset(const struct taken_seat *taken);
