/* The tables of Iggy's commands, and their handlers. A handler decodes the body, calls the broker
 * and sees to it that the request is answered, now or later. */
#pragma once

#include "server/iggy/request.h"
#include "server/iggy_terms.h"

struct command {
    const char *name;
    uint8_t operation;
    uint32_t code; /* for IGGY_OP_READ */
    void (*handle)(struct request *request);
    enum action action; /* for the handlers that serve several commands */
    /* For the read handler: writes the reply while the catalog holds still, or else sets the
     * status of the request's call. */
    void (*show)(struct request *request, const struct view *view);
    /* The body, a letter a field. S, T, G, U: a stream, topic, group or user. n: a name.
     * o: options. c: a count. C: a total. p: a partition. l: a lifetime. w, W: the new and the old
     * password. s: a status. P: permissions. ?: a flag says whether the next is there. */
    const char *fields;
    bool before_login;
    bool holds_secret;
    enum request_kind kind;
};

/* Checks what the command's row asks for, and runs its handler. */
void command_dispatch(struct request *request);

void handle_ping(struct request *request);
void handle_login(struct request *request);
void handle_bind(struct request *request);
void handle_old_login(struct request *request);
void handle_logout(struct request *request);
void handle_snapshot(struct request *request);
void handle_describe_options(struct request *request);

void handle_change(struct request *request);
void handle_update_resource(struct request *request);
void handle_read(struct request *request);

void handle_send(struct request *request);
void handle_produce(struct request *request);
void handle_fetch(struct request *request);
void handle_deferred_poll(struct request *request);
void handle_grouped_fetch(struct request *request);
void handle_await_messages(struct request *request);
void handle_get_changes(struct request *request);
void handle_await_changes(struct request *request);
void handle_cancel(struct request *request);
void handle_flush(struct request *request);
void handle_poll(struct request *request);
void handle_get_offset(struct request *request);
void handle_store_offset(struct request *request);
void handle_delete_offset(struct request *request);

void handle_claim(struct request *request);
void handle_append(struct request *request);
void handle_trim(struct request *request);

void handle_get_kafka_groups(struct request *request);
void handle_get_kafka_group(struct request *request);
void handle_delete_kafka_group(struct request *request);
void handle_commit_kafka_offsets(struct request *request);

void handle_barrier(struct request *request);
void handle_begin_backup(struct request *request);
void handle_read_backup(struct request *request);
void handle_end_backup(struct request *request);

void show_route(struct request *request, const struct view *view);
void show_partition_route(struct request *request, const struct view *view);
void show_extents(struct request *request, const struct view *view);
void show_stats(struct request *request, const struct view *view);
void show_cluster(struct request *request, const struct view *view);
void show_me(struct request *request, const struct view *view);
void show_client(struct request *request, const struct view *view);
void show_clients(struct request *request, const struct view *view);
void show_user(struct request *request, const struct view *view);
void show_users(struct request *request, const struct view *view);
void show_tokens(struct request *request, const struct view *view);
void show_stream(struct request *request, const struct view *view);
void show_streams(struct request *request, const struct view *view);
void show_topic(struct request *request, const struct view *view);
void show_kafka_name(struct request *request, const struct view *view);
void show_topics(struct request *request, const struct view *view);
void show_group(struct request *request, const struct view *view);
void show_groups(struct request *request, const struct view *view);
void show_assignment(struct request *request, const struct view *view);
