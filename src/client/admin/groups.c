#include "client/admin/call.h"

enum hr_status hr_group_create(struct hr_client *client, struct hr_topic_ref topic,
                               const char *name, uint32_t *out_id, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, "create group", IGGY_OP_CREATE_GROUP, err);
    admin_put_topic(&call, topic);
    admin_put_name(&call, name, "group");
    return admin_create(&call, out_id);
}

enum hr_status hr_group_get(struct hr_client *client, struct hr_topic_ref topic,
                            struct hr_ref group, const struct hr_group_info **out,
                            struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "get group", IGGY_GET_GROUP, err);
    call.missing = HR_GROUP_NOT_FOUND;
    admin_put_topic(&call, topic);
    admin_put_ref(&call, group, "group");
    return admin_fetch(&call, IGGY_INFO_GROUP, (void *)out);
}

enum hr_status hr_group_list(struct hr_client *client, struct hr_topic_ref topic,
                             const struct hr_group_info **out, struct hr_error *err)
{
    struct admin_call call;
    admin_read(&call, client, "list the groups of", IGGY_GET_GROUPS, err);
    admin_put_topic(&call, topic);
    return admin_fetch(&call, IGGY_INFO_GROUPS, (void *)out);
}

static enum hr_status change_group(struct hr_client *client, const char *action,
                                   enum iggy_operation operation, struct hr_topic_ref topic,
                                   struct hr_ref group, struct hr_error *err)
{
    struct admin_call call;
    admin_change(&call, client, action, operation, err);
    admin_put_topic(&call, topic);
    admin_put_ref(&call, group, "group");
    return admin_finish(&call);
}

enum hr_status hr_group_delete(struct hr_client *client, struct hr_topic_ref topic,
                               struct hr_ref group, struct hr_error *err)
{
    return change_group(client, "delete group", IGGY_OP_DELETE_GROUP, topic, group, err);
}

enum hr_status hr_group_join(struct hr_client *client, struct hr_topic_ref topic,
                             struct hr_ref group, struct hr_error *err)
{
    return change_group(client, "join group", IGGY_OP_JOIN_GROUP, topic, group, err);
}

enum hr_status hr_group_leave(struct hr_client *client, struct hr_topic_ref topic,
                              struct hr_ref group, struct hr_error *err)
{
    return change_group(client, "leave group", IGGY_OP_LEAVE_GROUP, topic, group, err);
}
