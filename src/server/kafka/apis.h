/* The table of Kafka's calls, and their handlers. A handler reads `in`, calls the broker, fills in
 * `out` and sees to it that the request is answered, now or later. */
#pragma once

#include "server/kafka/request.h"

struct kafka_api {
    int16_t key;
    const char *name;
    int16_t min_version, max_version, first_flexible_version;
    const struct kafka_layout *request, *response;
    void (*handle)(struct kafka_request *request);
    bool before_login;
    bool holds_secret;
    enum request_kind kind;
};

/* In place of a mask of the operations that a client may do. */
#define KAFKA_OPERATIONS_UNTOLD INT32_MIN

void kafka_metadata(struct kafka_request *request);
void kafka_describe_cluster(struct kafka_request *request);
void kafka_find_coordinator(struct kafka_request *request);

void kafka_create_topics(struct kafka_request *request);
void kafka_delete_topics(struct kafka_request *request);
void kafka_create_partitions(struct kafka_request *request);
void kafka_describe_configs(struct kafka_request *request);
void kafka_alter_configs(struct kafka_request *request);
void kafka_incremental_alter_configs(struct kafka_request *request);

void kafka_produce(struct kafka_request *request);
void kafka_init_producer_id(struct kafka_request *request);
void kafka_fetch(struct kafka_request *request);
void kafka_list_offsets(struct kafka_request *request);
void kafka_offset_for_leader_epoch(struct kafka_request *request);
void kafka_delete_records(struct kafka_request *request);

void kafka_join_group(struct kafka_request *request);
void kafka_sync_group(struct kafka_request *request);
void kafka_heartbeat(struct kafka_request *request);
void kafka_leave_group(struct kafka_request *request);
void kafka_describe_groups(struct kafka_request *request);
void kafka_list_groups(struct kafka_request *request);
void kafka_delete_groups(struct kafka_request *request);
void kafka_offset_commit(struct kafka_request *request);
void kafka_offset_delete(struct kafka_request *request);
void kafka_offset_fetch(struct kafka_request *request);
