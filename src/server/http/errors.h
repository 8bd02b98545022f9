/* Refusals as Iggy's HTTP API gives them: {id, code, reason, field}. */
#pragma once

#include "json/shape.h"

extern const struct shape http_error_shape;

unsigned http_status_of(enum hr_status status);

/* Without a `field`, the one that the status implies is named. */
void http_put_error(struct buffer *out, enum hr_status status, bool of_0_10, const char *reason,
                    const char *field);

/* For what Iggy has no number for: the id is HTTP's status, and the code its phrase. */
void http_put_refusal(struct buffer *out, unsigned status, const char *reason);
