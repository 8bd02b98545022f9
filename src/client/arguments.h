/* Checks and conversions of what callers pass in. Any thread. */
#pragma once

#include <headrace/client.h>

#include "base/error.h"
#include "model/reference.h"

/* Copies a caller's struct that begins with `struct_size`, or NULL, into this release's form of it.
 * Such a struct must have no padding at its end, or a later field could not be told from that. */
MUST_USE enum hr_status argument_read_struct(void *out, size_t size, const void *given,
                                             struct hr_error *err);

/* The value of an option that knows HR_ZERO. */
static inline uint64_t argument_or(uint64_t given, uint64_t by_default)
{
    return given == 0 ? by_default : given == HR_ZERO ? 0 : given;
}

/* `kind` is such as "stream". The result borrows the name. */
MUST_USE enum hr_status argument_read_ref(struct hr_ref ref, const char *kind,
                                          struct reference *out, struct hr_error *err);

MUST_USE enum hr_status argument_read_topic(struct hr_topic_ref ref, struct reference *stream,
                                            struct reference *topic, struct hr_error *err);

MUST_USE enum hr_status argument_read_consumer(struct hr_consumer_ref ref, struct consumer *out,
                                               struct hr_error *err);

#define error_null_argument(err) error_set(err, HR_INVALID_ARGUMENT, "a required argument is NULL")
