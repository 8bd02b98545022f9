#include "client/admin/call.h"

static void put_options(struct admin_call *call, const struct hr_stream_options *given)
{
    struct hr_stream_options options;
    admin_read_struct(call, &options, sizeof options, given);
    admin_put_options(call, (struct bytes){0}, options.extra, options.extra_count);
}

enum hr_status hr_stream_create(struct hr_client *client, const char *name,
                                const struct hr_stream_options *options, uint32_t *out_id,
                                struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "create stream", IGGY_OP_CREATE_STREAM, err);
    admin_put_name(&call, name, "stream");
    put_options(&call, options);
    return admin_create(&call, out_id);
}

enum hr_status hr_stream_get(struct hr_client *client, struct hr_ref stream,
                             const struct hr_stream_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get stream", IGGY_GET_STREAM, err);
    call.missing = HR_STREAM_NOT_FOUND;
    admin_put_ref(&call, stream, "stream");
    return admin_fetch(&call, IGGY_INFO_STREAM, (void *)out);
}

enum hr_status hr_stream_list(struct hr_client *client, const struct hr_stream_info **out,
                              struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list streams", IGGY_GET_STREAMS, err);
    return admin_fetch(&call, IGGY_INFO_STREAMS, (void *)out);
}

enum hr_status hr_stream_update(struct hr_client *client, struct hr_ref stream, const char *name,
                                const struct hr_stream_options *options, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "update stream", IGGY_OP_UPDATE_STREAM, err);
    admin_put_ref(&call, stream, "stream");

    /* Iggy's request always carries a name. */
    const struct hr_stream_info *now = NULL;
    name = name != NULL ? name : stream.name;
    if (name == NULL && call.status == HR_OK)
        call.status = hr_stream_get(client, stream, &now, err);
    admin_put_new_name(&call, now != NULL ? now->name : name, "stream");
    hr_info_free(now);

    put_options(&call, options);
    return admin_finish(&call);
}

enum hr_status hr_stream_purge(struct hr_client *client, struct hr_ref stream, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "purge stream", IGGY_OP_PURGE_STREAM, err);
    admin_put_ref(&call, stream, "stream");
    return admin_finish(&call);
}

enum hr_status hr_stream_delete(struct hr_client *client, struct hr_ref stream,
                                struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "delete stream", IGGY_OP_DELETE_STREAM, err);
    admin_put_ref(&call, stream, "stream");
    return admin_finish(&call);
}
