/* Reading the catalog and the figures that go with it. Nothing changes while a view is open, so
 * encode the answer and close it. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "log/log.h"

struct partition;

struct view {
    struct broker *broker;
    const struct catalog_state *state;
    struct found found;
};

/* On failure there is nothing to close. */
MUST_USE enum hr_status view_open(struct view *view, struct broker_client *client,
                                  enum action action, const struct place *place,
                                  struct hr_error *err);
void view_close(struct view *view);

/* Each opens a view and closes it again. The second takes a reference to one of the topic's
 * partitions. */
MUST_USE enum hr_status view_check(struct broker_client *client, enum action action,
                                   const struct place *place, struct hr_error *err);
MUST_USE enum hr_status view_acquire_partition(struct broker_client *client, enum action action,
                                               const struct place *place, uint32_t id,
                                               struct partition **out, struct hr_error *err);

/* Checks one more action in an open view, which stays open whatever the result. */
MUST_USE enum hr_status view_move(struct view *view, enum action action, const struct place *place,
                                  struct hr_error *err);

struct usage {
    uint64_t messages, bytes;
    uint64_t partitions, segments;
};

struct log_state view_partition_state(const struct topic *topic, uint32_t id);

/* Also gives the offset after the last readable message. */
struct usage view_partition_usage(const struct topic *topic, uint32_t id, uint64_t *end_offset);
struct usage view_topic_usage(const struct topic *topic);
struct usage view_stream_usage(const struct stream *stream);

/* `session` is NULL for a client that is not logged in. In the order of their ids. */
typedef void client_visit(void *context, const struct broker_client *client,
                          const struct session *session);
void view_clients(const struct view *view, client_visit *visit, void *context);

struct totals {
    struct usage usage;
    uint32_t streams, topics, groups, clients;
    struct disk_space space;
};

struct totals view_totals(const struct view *view);

/* Whether the client is in any group. Opens a view of its own. */
bool view_is_member(struct broker_client *client);
