/* The query string of /metadata/changes. */
#pragma once

#include "model/change_pages.h"
#include "json/shape.h"

extern const struct shape http_changes_query;

/* `query.groups` points into it, so it must stay where it is. */
struct http_change_query {
    struct change_query query;
    uint8_t groups[CHANGE_GROUP_COUNT];
};

/* From what url_read_query() made of it. The rules that hold in every protocol are left to
 * change_query_check(). Refuses with HR_INVALID_QUERY. */
MUST_USE enum hr_status http_read_change_query(struct json_object *given,
                                               struct http_change_query *out, const char **field,
                                               struct hr_error *err);
