#include "client/admin/call.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/metadata.h"

const char *hr_change_group_name(uint32_t group)
{
    return change_group_name(group);
}

const char *hr_change_kind_name(uint32_t kind)
{
    return change_kind_name(kind);
}

const char *hr_change_reason_name(uint32_t kind, uint32_t reason)
{
    return change_reason_name(kind, reason);
}

struct hr_change_text hr_change_cursor_format(const struct hr_change_cursor *cursor)
{
    return cursor != NULL ? change_cursor_format(cursor) : (struct hr_change_text){0};
}

struct hr_change_text hr_page_token_format(const struct hr_page_token *token)
{
    return token != NULL ? page_token_format(token) : (struct hr_change_text){0};
}

enum hr_status hr_change_cursor_parse(const char *text, struct hr_change_cursor *out,
                                      struct hr_error *err)
{
    struct hr_change_cursor cursor;
    if (text == NULL || out == NULL)
        return error_null_argument(err);
    if (!change_cursor_parse(bytes_of_text(text), &cursor))
        return error_set(err, HR_INVALID_ARGUMENT, "invalid metadata change cursor");
    *out = cursor;
    return HR_OK;
}

enum hr_status hr_page_token_parse(const char *text, struct hr_page_token *out,
                                   struct hr_error *err)
{
    struct hr_page_token token;
    if (text == NULL || out == NULL)
        return error_null_argument(err);
    if (!page_token_parse(bytes_of_text(text), &token))
        return error_set(err, HR_INVALID_ARGUMENT, "invalid metadata current page token");
    *out = token;
    return HR_OK;
}

static enum hr_status read_query(const struct hr_changes_query *given, struct change_query *out,
                                 uint64_t *out_wait_us, struct hr_error *err)
{
    struct hr_changes_query query;
    enum hr_status status = argument_read_struct(&query, sizeof query, given, err);
    if (status != HR_OK)
        return status;
    if ((query.groups == NULL && query.group_count > 0) ||
        (query.after == NULL && query.start == HR_CHANGES_AFTER))
        return error_null_argument(err);
    *out = (struct change_query){.start = query.start,
                                 .has_since = query.has_since,
                                 .has_until = query.has_until,
                                 .has_token = query.page_token != NULL,
                                 .since = query.since_us,
                                 .until = query.until_us,
                                 .limit = argument_or(query.limit, CHANGES_LIMIT_DEFAULT),
                                 .groups = {query.groups, query.group_count}};
    if (query.after != NULL)
        out->cursor = *query.after;
    if (query.page_token != NULL)
        out->token = *query.page_token;
    *out_wait_us = query.wait_us;
    status = change_query_check(out, err);
    if (status != HR_OK)
        error_add_code(err, status);
    return status;
}

enum hr_status hr_changes_query_check(const struct hr_changes_query *query, struct hr_error *err)
{
    struct change_query checked;
    uint64_t wait_us = 0;
    return read_query(query, &checked, &wait_us, err);
}

static enum hr_status decode_page(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)frame;
    return metadata_hear_page(body, admin_call_of(request)->result, err);
}

enum hr_status hr_metadata_changes(struct hr_client *client, const struct hr_changes_query *query,
                                   const struct hr_changes_info **out, struct hr_error *err)
{
    struct admin_call call;
    struct change_query checked = {0};
    admin_read(&call, client, "get metadata changes", IGGY_GET_CHANGES, err);
    if (admin_require(&call, out != NULL, "`out` is NULL"))
        call.status = read_query(query, &checked, &call.wait_us, err);
    if (call.status == HR_OK && call.wait_us > 0) {
        call.kind.code = EXTENSION_AWAIT_CHANGES;
        buffer_put_u64(&call.body, call.wait_us);
    }
    if (call.status == HR_OK)
        change_query_encode(&checked, &call.body);
    call.kind.decode = decode_page;
    call.result = (void *)out;
    return admin_finish(&call);
}
