#include "server/http/change_query.h"

#include "base/text.h"
#include "server/http/shapes.h"

static const struct shape start_words = SHAPE_OF_WORDS("earliest", "latest", "current");
static const enum hr_changes_start starts[] = {HR_CHANGES_AFTER, HR_CHANGES_EARLIEST,
                                               HR_CHANGES_LATEST, HR_CHANGES_CURRENT};

// clang-format off
const struct shape http_changes_query = SHAPE_OF_OBJECT(NULL,
    OPTIONAL("from", &start_words, "Where to begin. Exactly one of this and `after` is needed."),
    OPTIONAL("after", &shape_text, "The `next` of an earlier page."),
    OPTIONAL("current_after", &shape_text, "With from=current: the last `current_page_token`."),
    OPTIONAL("groups", &shape_text, "Names of groups, separated by commas; all by default."),
    OPTIONAL("since", &shape_u64, "In microseconds since the Unix epoch, inclusive."),
    OPTIONAL("until", &shape_u64, "In microseconds since the Unix epoch, inclusive."),
    OPTIONAL("limit", &shape_u32, "1 to 1000; 100 by default."),
    HTTP_WAIT_PARAMETER);
// clang-format on

static bool read_groups(struct bytes names, struct http_change_query *out)
{
    size_t count = 0;
    if (names.size > 0 && names.data[names.size - 1] == ',')
        return false;
    while (names.size > 0) {
        uint8_t group = change_group_of_name(text_cut(&names, ','));
        if (group == 0)
            return false;
        if (memchr(out->groups, group, count) == NULL)
            out->groups[count++] = group;
    }
    out->query.groups = (struct bytes){out->groups, count};
    return true;
}

static enum hr_status refuse(const char *name, const char *reason, const char **field,
                             struct hr_error *err)
{
    *field = name;
    return error_set(err, HR_INVALID_QUERY, "%s", reason);
}

enum hr_status http_read_change_query(struct json_object *given, struct http_change_query *out,
                                      const char **field, struct hr_error *err)
{
    struct change_query *query = &out->query;
    bool has_cursor = json_get(given, "after") != NULL;
    *query = (struct change_query){
        .start = starts[shape_word_number(&start_words, json_get_text(given, "from"))],
        .has_since = json_get(given, "since") != NULL,
        .has_until = json_get(given, "until") != NULL,
        .has_token = json_get(given, "current_after") != NULL,
        .since = json_get_number(given, "since"),
        .until = json_get_number(given, "until"),
        .limit = json_get_number_or(given, "limit", CHANGES_LIMIT_DEFAULT)};
    if (has_cursor != (query->start == HR_CHANGES_AFTER))
        return refuse("from", "exactly one of from and after is needed", field, err);
    if (has_cursor && !change_cursor_parse(json_get_text(given, "after"), &query->cursor))
        return refuse("after", "after is not a cursor", field, err);
    if (query->has_token && !page_token_parse(json_get_text(given, "current_after"), &query->token))
        return refuse("current_after", "current_after is not a page token", field, err);
    if (!read_groups(json_get_text(given, "groups"), out))
        return refuse("groups", "groups has a name that is empty or unknown", field, err);
    return HR_OK;
}
