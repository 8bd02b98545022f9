#include <headrace/system.h>

#include "client/admin/call.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/operations.h"

enum hr_status hr_server_stats(struct hr_client *client, const struct hr_stats_info **out,
                               struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get stats", IGGY_GET_STATS, err);
    return admin_fetch(&call, IGGY_INFO_STATS, (void *)out);
}

enum hr_status hr_connection_list(struct hr_client *client, const struct hr_connection_info **out,
                                  struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list connections", IGGY_GET_CLIENTS, err);
    return admin_fetch(&call, IGGY_INFO_CONNECTIONS, (void *)out);
}

enum hr_status hr_connection_get(struct hr_client *client, uint32_t id,
                                 const struct hr_connection_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get connection", IGGY_GET_CLIENT, err);
    call.missing = HR_NOT_FOUND;
    admin_mention(&call, (struct reference){.id = id});
    buffer_put_u32(&call.body, id);
    return admin_fetch(&call, IGGY_INFO_CONNECTION, (void *)out);
}

enum hr_status hr_connection_get_own(struct hr_client *client,
                                     const struct hr_connection_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get own connection", IGGY_GET_ME, err);
    return admin_fetch(&call, IGGY_INFO_CONNECTION, (void *)out);
}

enum hr_status hr_option_list(struct hr_client *client, enum hr_option_scope scope,
                              const struct hr_option_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list options", IGGY_DESCRIBE_OPTIONS, err);
    admin_require(&call, scope >= HR_OPTIONS_OF_TOPIC && scope <= HR_OPTIONS_OF_USER,
                  "the scope is not an enum hr_option_scope");
    buffer_put_u8(&call.body, (uint8_t)scope);
    return admin_fetch(&call, IGGY_INFO_OPTIONS, (void *)out);
}

enum hr_status hr_command(struct hr_client *client, uint32_t code, const void *body, size_t size,
                          const struct hr_reply_info **out, struct hr_error *err)
{
    struct admin_call call;
    enum iggy_operation operation = iggy_operation_of_code(code);
    if (operation == IGGY_OP_READ)
        admin_read(&call, client, "command", code, err);
    else
        admin_change(&call, client, "command", operation, err);
    call.is_change = code >= EXTENSION_ROUTE; /* ours all travel as reads, whatever they do */
    admin_mention(&call, (struct reference){.id = code});

    /* The client would not know of such a change to its session. */
    if (call.status == HR_OK && (operation == IGGY_OP_LOGIN || operation == IGGY_OP_LOGOUT))
        call.status =
            error_set_with_code(err, HR_UNKNOWN_COMMAND, "use hr_login() and hr_logout() instead");
    /* What is cut here is still too large, and is refused. */
    if (admin_require(&call, body != NULL || size == 0, "`body` is NULL"))
        buffer_put(&call.body, body, MIN(size, (size_t)IGGY_FRAME_BYTES_MAX));
    return out != NULL ? admin_fetch(&call, IGGY_INFO_REPLY, (void *)out) : admin_finish(&call);
}
