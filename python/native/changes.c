/* Pages of the change log, in the manner of admin.c. A number of 128 bits crosses as (low, high),
 * and a page token as its text. */
#include "changes.h"

#include "client.h"

static PyObject *from_u128(const void *value)
{
    const struct hr_u128 *number = value;
    return number != NULL ? Py_BuildValue("KK", number->low, number->high) : Py_NewRef(Py_None);
}

static PyObject *from_optional(bool is_there, uint64_t number)
{
    return is_there ? PyLong_FromUnsignedLongLong(number) : Py_NewRef(Py_None);
}

PyObject *from_cursor(const void *cursor)
{
    const struct hr_change_cursor *at = cursor;
    if (at == NULL)
        Py_RETURN_NONE;
    return Py_BuildValue("O&KO&I", from_u128, &at->log_id, at->op, from_u128, &at->checksum,
                         at->ordinal);
}

static int to_cursor(PyObject *object, void *cursor)
{
    struct hr_change_cursor *out = cursor;
    return PyArg_ParseTuple(object, "(KK)K(KK)I", &out->log_id.low, &out->log_id.high, &out->op,
                            &out->checksum.low, &out->checksum.high, &out->ordinal);
}

static PyObject *from_page_token(const void *value)
{
    const struct hr_page_token *token = value;
    if (token == NULL)
        Py_RETURN_NONE;
    struct hr_change_text text = hr_page_token_format(token);
    return Py_BuildValue("sO&KBBy#", text.text, from_cursor, &token->anchor, token->required_head,
                         token->groups_mask, token->last_group, token->last_key,
                         (Py_ssize_t)token->last_key_size);
}

PyObject *from_metadata(const void *metadata)
{
    const struct hr_metadata *m = metadata;
    return Py_BuildValue(
        "{s:I,s:I,s:N,s:K,s:I,s:O&,s:K,s:N,s:I,s:I,s:I,s:N,s:I,s:I,s:K,s:K,s:K,s:K,s:O&,s:I,s:I,"
        "s:I,s:N,s:O&,s:K,s:N,s:N,s:I,s:I,s:O&,s:O&,s:O&,s:N}",
        "group", m->group, "kind", m->kind, "body",
        m->is_known ? Py_NewRef(Py_None)
                    : PyBytes_FromStringAndSize(m->body, (Py_ssize_t)m->body_size),
        "op", m->op, "ordinal", m->ordinal, "checksum", from_u128, &m->checksum, "timestamp",
        m->time_us, "actor_user_id", from_optional(m->has_actor, m->actor_user_id), "stream_id",
        m->stream_id, "topic_id", m->topic_id, "group_id", m->group_id, "member_id",
        from_optional(m->has_member_id || m->kind != HR_CHANGE_CONSUMER_GROUP_PARTITION_HANDED_OVER,
                      m->member_id),
        "partition_id", m->partition_id, "user_id", m->user_id, "stream_created_op",
        m->stream_created_op, "topic_created_op", m->topic_created_op, "user_created_at",
        m->user_created_us, "created_at", m->created_us, "name", from_text,
        m->name != NULL ? m->name : "", "partitions_count", m->partition_count,
        "consumer_groups_count", m->group_count, "members_count", m->member_count, "partition_ids",
        from_ids(m->partition_ids, m->partition_id_count), "client_id", from_u128, &m->client_id,
        "session", m->session, "expiry", from_optional(m->expires_us != 0, m->expires_us),
        "requested_op", from_optional(m->has_requested_op, m->requested_op), "reason", m->reason,
        "status", m->status, "permissions", from_permissions, m->permissions, "options", from_pairs,
        &m->options, "derived_options", from_pairs, &m->derived_options, "options_unreadable",
        PyBool_FromLong(m->options_unreadable));
}

static PyObject *from_page(const void *value)
{
    const struct hr_changes_info *info = value;
    return Py_BuildValue(
        "{s:I,s:I,s:O&,s:K,s:K,s:K,s:O&,s:N,s:N,s:N,s:O&}", "status", info->status, "phase",
        info->phase, "log_id", from_u128, info->log_id, "oldest_op", info->oldest_op,
        "retained_since", info->retained_since_us, "head_op", info->head_op, "next", from_cursor,
        info->next, "has_more", PyBool_FromLong(info->has_more), "records",
        info_list(info->records, from_metadata), "items", info_list(info->items, from_metadata),
        "current_page_token", from_page_token, info->current_page_token);
}

struct query {
    struct hr_changes_query value; /* points to the other two */
    struct hr_change_cursor after;
    struct hr_page_token token;
};

/* From the package's Query. */
static int to_query(PyObject *object, void *query)
{
    struct query *out = query;
    struct hr_changes_query *value = &out->value;
    PyObject *after;
    const char *token;
    struct hr_error error;
    *value = (struct hr_changes_query){.struct_size = sizeof *value};
    if (!PyArg_ParseTuple(object, "IOzy#(O&K)(O&K)KK", &value->start, &after, &token,
                          &value->groups, &value->group_count, to_bool, &value->has_since,
                          &value->since_us, to_bool, &value->has_until, &value->until_us,
                          &value->limit, &value->wait_us) ||
        (after != Py_None && !to_cursor(after, &out->after)))
        return 0;
    if (token != NULL && hr_page_token_parse(token, &out->token, &error) != HR_OK)
        return raise_error(&error) != NULL;
    value->after = after != Py_None ? &out->after : NULL;
    value->page_token = token != NULL ? &out->token : NULL;
    return 1;
}

static PyObject *changes_query_check(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct query query;
    struct hr_error error;
    if (!to_query(object, &query))
        return NULL;
    return hr_changes_query_check(&query.value, &error) == HR_OK ? Py_NewRef(Py_None)
                                                                 : raise_error(&error);
}

static PyObject *metadata_changes(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct call call;
    struct query query;
    const struct hr_changes_info *info;
    if (!PyArg_ParseTuple(args, "O&O&", to_call, &call, to_query, &query) ||
        !call_end(&call, hr_metadata_changes(call_begin(&call), &query.value, &info, &call.error)))
        return NULL;
    return info_take(info, from_page);
}

static PyObject *change_cursor_format(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct hr_change_cursor cursor;
    if (!to_cursor(object, &cursor))
        return NULL;
    struct hr_change_text text = hr_change_cursor_format(&cursor);
    return from_text(text.text);
}

static PyObject *change_cursor_parse(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct hr_change_cursor cursor;
    const char *text = text_to_parse(object);
    struct hr_error error;
    if (text == NULL)
        return NULL;
    return hr_change_cursor_parse(text, &cursor, &error) == HR_OK ? from_cursor(&cursor)
                                                                  : raise_value_error(&error);
}

static PyObject *page_token_parse(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct hr_page_token token;
    const char *text = text_to_parse(object);
    struct hr_error error;
    if (text == NULL)
        return NULL;
    return hr_page_token_parse(text, &token, &error) == HR_OK ? from_page_token(&token)
                                                              : raise_value_error(&error);
}

PyMethodDef change_functions[] = {
    {"changes_query_check", changes_query_check, METH_O, "changes_query_check(query, /)\n--\n\n"},
    {"metadata_changes", metadata_changes, METH_VARARGS,
     "metadata_changes(client, query, /)\n--\n\n"},
    {"change_cursor_format", change_cursor_format, METH_O,
     "change_cursor_format(cursor, /)\n--\n\n"},
    {"change_cursor_parse", change_cursor_parse, METH_O, "change_cursor_parse(text, /)\n--\n\n"},
    {"page_token_parse", page_token_parse, METH_O, "page_token_parse(text, /)\n--\n\n"},
    {0},
};
