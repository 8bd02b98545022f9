/* The path and the query of a URL. */
#pragma once

#include "model/reference.h"
#include "json/shape.h"

enum { URL_SEGMENTS_MAX = 8 };

struct url {
    struct bytes segments[URL_SEGMENTS_MAX]; /* decoded, so a name may hold a slash */
    size_t segment_count;                    /* 0 if there are more than that, or it is no path */
    struct bytes query;                      /* as it came */
};

/* Decodes in place, and points into `text`. False for a bad escape. */
MUST_USE bool url_split(char *text, struct url *out);

/* Makes an object of the keys that `shape` lists, which is to be freed whatever the result, and
 * checks it. Decodes in place. With `is_strict`, other keys are refused, not ignored. */
MUST_USE enum hr_status url_read_query(struct bytes query, const struct shape *shape,
                                       bool is_strict, struct json_object **out, const char **field,
                                       struct hr_error *err);

/* As in Iggy, what can be an id is one. */
struct reference url_reference(struct bytes text);
