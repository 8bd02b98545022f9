#include "server/iggy/commands.h"

#include <inttypes.h>

#define READ(name, code, action, fields, show)                                                   \
    {                                                                                            \
        name, IGGY_OP_READ, code, handle_read, action, show, fields, false, false, REQUEST_OTHER \
    }
#define CHANGE(name, operation, action, fields)                                              \
    {                                                                                        \
        name, operation, 0, handle_change, action, NULL, fields, false, false, REQUEST_OTHER \
    }
#define SECRET_CHANGE(name, operation, action, fields)                                      \
    {                                                                                       \
        name, operation, 0, handle_change, action, NULL, fields, false, true, REQUEST_OTHER \
    }

/* Searched in order, so the busiest come first. */
// clang-format off
static const struct command commands_of_both[] = {
    {"send",             IGGY_OP_SEND,                        .handle = handle_send, .kind = REQUEST_SEND},
    {"poll",             IGGY_OP_READ, IGGY_POLL,             .handle = handle_poll, .kind = REQUEST_POLL},
    {"store offset",     IGGY_OP_STORE_OFFSET,                .handle = handle_store_offset},
    {"get offset",       IGGY_OP_READ, IGGY_GET_OFFSET,       .handle = handle_get_offset},
    {"delete offset",    IGGY_OP_DELETE_OFFSET,               .handle = handle_delete_offset},
    {"describe options", IGGY_OP_READ, IGGY_DESCRIBE_OPTIONS, .handle = handle_describe_options},
    {"get changes",      IGGY_OP_READ, IGGY_GET_CHANGES,      .handle = handle_get_changes},
    {"get snapshot",     IGGY_OP_READ, IGGY_GET_SNAPSHOT,     .handle = handle_snapshot},

    {"ping",   IGGY_OP_READ, IGGY_PING, .handle = handle_ping,   .before_login = true},
    {"logout", IGGY_OP_LOGOUT,          .handle = handle_logout, .before_login = true},
    {"login",  IGGY_OP_LOGIN,           .handle = handle_login,  .before_login = true, .holds_secret = true},
    {"bind",   IGGY_OP_READ, IGGY_BIND, .handle = handle_bind,   .before_login = true, .holds_secret = true},
    {"login",  IGGY_OP_READ, IGGY_OLD_LOGIN,       .handle = handle_old_login, .before_login = true, .holds_secret = true},
    {"login",  IGGY_OP_READ, IGGY_OLD_TOKEN_LOGIN, .handle = handle_old_login, .before_login = true, .holds_secret = true},

    READ("get stats",   IGGY_GET_STATS,   ACTION_READ_SERVER,  "",    show_stats),
    READ("get cluster", IGGY_GET_CLUSTER, ACTION_READ_OWN,     "",    show_cluster),
    READ("get me",      IGGY_GET_ME,      ACTION_READ_OWN,     "",    show_me),
    READ("get client",  IGGY_GET_CLIENT,  ACTION_READ_SERVER,  "c",   show_client),
    READ("get clients", IGGY_GET_CLIENTS, ACTION_READ_SERVER,  "",    show_clients),
    READ("get user",    IGGY_GET_USER,    ACTION_READ_USER,    "U",   show_user),
    READ("get users",   IGGY_GET_USERS,   ACTION_LIST_USERS,   "",    show_users),
    READ("get tokens",  IGGY_GET_TOKENS,  ACTION_READ_OWN,     "",    show_tokens),
    READ("get stream",  IGGY_GET_STREAM,  ACTION_READ_STREAM,  "S",   show_stream),
    READ("get streams", IGGY_GET_STREAMS, ACTION_LIST_STREAMS, "",    show_streams),
    READ("get topic",   IGGY_GET_TOPIC,   ACTION_READ_TOPIC,   "ST",  show_topic),
    READ("get topics",  IGGY_GET_TOPICS,  ACTION_LIST_TOPICS,  "S",   show_topics),
    READ("get group",   IGGY_GET_GROUP,   ACTION_READ_GROUP,   "STG", show_group),
    READ("get groups",  IGGY_GET_GROUPS,  ACTION_READ_TOPIC,   "ST",  show_groups),
    READ("sync group",  IGGY_SYNC_GROUP,  ACTION_READ_GROUP,   "STG", show_assignment),

    CHANGE("delete stream",     IGGY_OP_DELETE_STREAM,      ACTION_DELETE_STREAM,     "S"),
    CHANGE("create topic",      IGGY_OP_CREATE_TOPIC,       ACTION_CREATE_TOPIC,      "Scno"),
    CHANGE("delete topic",      IGGY_OP_DELETE_TOPIC,       ACTION_DELETE_TOPIC,      "ST"),
    CHANGE("create partitions", IGGY_OP_CREATE_PARTITIONS,  ACTION_CREATE_PARTITIONS, "STc"),
    CHANGE("delete partitions", IGGY_OP_DELETE_PARTITIONS,  ACTION_DELETE_PARTITIONS, "STc"),
    CHANGE("delete segments",   IGGY_OP_DELETE_SEGMENTS,    ACTION_DELETE_SEGMENTS,   "STpc"),
    CHANGE("create group",      IGGY_OP_CREATE_GROUP,       ACTION_CREATE_GROUP,      "STn"),
    CHANGE("delete group",      IGGY_OP_DELETE_GROUP,       ACTION_DELETE_GROUP,      "STG"),
    CHANGE("join group",        IGGY_OP_JOIN_GROUP,         ACTION_JOIN_GROUP,        "STG"),
    CHANGE("leave group",       IGGY_OP_LEAVE_GROUP,        ACTION_LEAVE_GROUP,       "STG"),
    CHANGE("delete user",       IGGY_OP_DELETE_USER,        ACTION_DELETE_USER,       "U"),
    CHANGE("set permissions",   IGGY_OP_UPDATE_PERMISSIONS, ACTION_SET_PERMISSIONS,   "U?P"),
    CHANGE("create token",      IGGY_OP_CREATE_TOKEN,       ACTION_CREATE_TOKEN,      "nl"),
    CHANGE("delete token",      IGGY_OP_DELETE_TOKEN,       ACTION_DELETE_TOKEN,      "n"),
    SECRET_CHANGE("create stream",   IGGY_OP_CREATE_STREAM,   ACTION_CREATE_STREAM,   "no"),
    SECRET_CHANGE("create user",     IGGY_OP_CREATE_USER,     ACTION_CREATE_USER,     "nws?Po"),
    SECRET_CHANGE("change password", IGGY_OP_CHANGE_PASSWORD, ACTION_CHANGE_PASSWORD, "UWw"),
};

/* With our own, as our client speaks this dialect. */
static const struct command commands_of_0_9[] = {
    {"produce",          IGGY_OP_READ, EXTENSION_PRODUCE,     .handle = handle_produce, .kind = REQUEST_SEND},
    {"fetch",            IGGY_OP_READ, EXTENSION_FETCH,       .handle = handle_fetch, .kind = REQUEST_POLL},
    {"append",           IGGY_OP_READ, EXTENSION_APPEND,      .handle = handle_append, .kind = REQUEST_SEND},
    {"cancel",           IGGY_OP_READ, EXTENSION_CANCEL,      .handle = handle_cancel},
    {"flush",            IGGY_OP_READ, IGGY_FLUSH,            .handle = handle_flush},
    {"await changes",    IGGY_OP_READ, EXTENSION_AWAIT_CHANGES, .handle = handle_await_changes},
    {"claim",            IGGY_OP_READ, EXTENSION_CLAIM,       .handle = handle_claim},
    {"trim",             IGGY_OP_READ, EXTENSION_TRIM,        .handle = handle_trim},
    {"grow topic",       IGGY_OP_READ, EXTENSION_GROW,        .handle = handle_change, ACTION_CREATE_PARTITIONS, .fields = "STC"},

    {"get Kafka groups",     IGGY_OP_READ, EXTENSION_GET_KAFKA_GROUPS,     .handle = handle_get_kafka_groups},
    {"get Kafka group",      IGGY_OP_READ, EXTENSION_GET_KAFKA_GROUP,      .handle = handle_get_kafka_group},
    {"delete Kafka group",   IGGY_OP_READ, EXTENSION_DELETE_KAFKA_GROUP,   .handle = handle_delete_kafka_group},
    {"commit Kafka offsets", IGGY_OP_READ, EXTENSION_COMMIT_KAFKA_OFFSETS, .handle = handle_commit_kafka_offsets},
    {"copy Kafka offsets",   IGGY_OP_READ, EXTENSION_COPY_KAFKA_OFFSETS,   .handle = handle_commit_kafka_offsets},

    {"define barrier",    IGGY_OP_READ, EXTENSION_DEFINE_BARRIER,    .handle = handle_barrier},
    {"delete barrier",    IGGY_OP_READ, EXTENSION_DELETE_BARRIER,    .handle = handle_barrier},
    {"describe barriers", IGGY_OP_READ, EXTENSION_DESCRIBE_BARRIERS, .handle = handle_barrier},
    {"trigger barrier",   IGGY_OP_READ, EXTENSION_TRIGGER_BARRIER,   .handle = handle_barrier},
    {"list cuts",         IGGY_OP_READ, EXTENSION_LIST_CUTS,         .handle = handle_barrier},
    {"locate cut",        IGGY_OP_READ, EXTENSION_LOCATE_CUT,        .handle = handle_barrier},
    {"begin backup",      IGGY_OP_READ, EXTENSION_BEGIN_BACKUP,      .handle = handle_begin_backup},
    {"read backup",       IGGY_OP_READ, EXTENSION_READ_BACKUP,       .handle = handle_read_backup},
    {"end backup",        IGGY_OP_READ, EXTENSION_END_BACKUP,        .handle = handle_end_backup},

    READ("kafka name",  EXTENSION_GET_KAFKA_NAME, ACTION_DESCRIBE_TOPIC, "ST", show_kafka_name),
    READ("get extents", EXTENSION_GET_EXTENTS,    ACTION_DESCRIBE_TOPIC, "ST", show_extents),
    READ("route",       EXTENSION_ROUTE,  ACTION_SEND,         "ST",  show_route),

    CHANGE("purge stream",      IGGY_OP_PURGE_STREAM,       ACTION_PURGE_STREAM,      "S"),
    CHANGE("update topic",      IGGY_OP_UPDATE_TOPIC,       ACTION_UPDATE_TOPIC,      "STno"),
    CHANGE("purge topic",       IGGY_OP_PURGE_TOPIC,        ACTION_PURGE_TOPIC,       "ST"),
    CHANGE("update user",       IGGY_OP_UPDATE_USER,        ACTION_UPDATE_USER,       "U?n?so"),
    SECRET_CHANGE("update stream",   IGGY_OP_UPDATE_STREAM,   ACTION_UPDATE_STREAM,   "Sno"),
};

static const struct command commands_of_0_10[] = {
    {"fetch",           IGGY_OP_READ, IGGY_FETCH,          .handle = handle_grouped_fetch, .kind = REQUEST_POLL},
    {"deferred poll",   IGGY_OP_READ, IGGY_DEFERRED_POLL,  .handle = handle_deferred_poll, .kind = REQUEST_POLL},
    {"await messages",  IGGY_OP_READ, IGGY_AWAIT_MESSAGES, .handle = handle_await_messages, .kind = REQUEST_POLL},
    {"cancel",          IGGY_OP_READ, IGGY_CANCEL,         .handle = handle_cancel},
    {"update resource", IGGY_OP_UPDATE_RESOURCE,           .handle = handle_update_resource, .holds_secret = true},
    READ("get route", IGGY_GET_ROUTE, ACTION_DESCRIBE_TOPIC, "STp", show_partition_route),
};
// clang-format on

static const struct command *find_in(const struct command *table, size_t count,
                                     const struct iggy_request_header *header)
{
    for (const struct command *command = table; command < table + count; command++)
        if (command->operation == header->operation &&
            (command->operation != IGGY_OP_READ || command->code == header->code))
            return command;
    return NULL;
}

static const struct command *find_command(const struct request *request)
{
    const struct iggy_request_header *header = &request->header;
    const struct command *command =
        request->dialect == IGGY_0_9
            ? find_in(commands_of_0_9, ARRAY_LENGTH(commands_of_0_9), header)
            : find_in(commands_of_0_10, ARRAY_LENGTH(commands_of_0_10), header);
    return command != NULL ? command
                           : find_in(commands_of_both, ARRAY_LENGTH(commands_of_both), header);
}

static enum hr_status check(struct request *request, struct hr_error *err)
{
    const struct iggy_request_header *header = &request->header;
    const struct command *command = request->command;
    bool is_open_to_all = command != NULL && command->before_login;
    if (!is_open_to_all && request->peer->base.client.session == 0 &&
        (command != NULL || header->operation == IGGY_OP_READ))
        return error_set(err, HR_UNAUTHENTICATED, "not logged in");
    if (command == NULL)
        return error_set(err, HR_UNKNOWN_COMMAND, "there is no operation %u with code %" PRIu32,
                         header->operation, header->code);
    /* These two name their dialect first, and a later one has other things in that field. */
    if (command->handle != handle_login && command->handle != handle_bind &&
        !request_checksum_is_right(request))
        return error_set(err, HR_MALFORMED, "the request fails its checksum");
    if (!is_open_to_all && header->operation != IGGY_OP_READ &&
        (header->session == 0 || header->number == 0))
        return error_set(err, HR_MALFORMED, "a write needs a session and a request number");
    /* Its number would be taken for one of this session's. */
    if (!is_open_to_all && header->operation != IGGY_OP_READ && request->dialect != IGGY_0_9 &&
        header->session != request->peer->base.client.session) {
        request->keeps_login = true;
        return error_set(err, HR_UNAUTHENTICATED, "the write is of another session");
    }
    return HR_OK;
}

void command_dispatch(struct request *request)
{
    request->command = find_command(request);
    enum hr_status status = check(request, &request->call.err);
    if (status == HR_OK)
        request->command->handle(request);
    else
        request_answer(request, status);
}
