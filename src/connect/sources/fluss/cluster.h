/* Questions about the table that any of Fluss's servers answers, and the list of its tablet
 * servers. Every reply goes to arena_free(). */
#pragma once

#include "connect/sources/fluss/link.h"

enum { FLUSS_SERVERS_MAX = 1024 };

struct fluss_server {
    int32_t id;
    char address[FLUSS_ADDRESS_CAPACITY];
    bool is_listed; /* as alive, by the latest metadata */
    struct fluss_link link;

    /* Of the fetch in flight. */
    bool is_fetching, is_projected;
    uint64_t deadline_us;
};

/* Set the wire's connector and settings, and zero the rest. */
struct fluss_cluster {
    struct fluss_wire wire;
    struct fluss_link control;
    size_t next_choice; /* for `control`: among the bootstrap servers, and then the others */
    struct fluss_server *servers[FLUSS_SERVERS_MAX]; /* each lasts as long as the cluster */
    size_t server_count;
};

void fluss_cluster_free(struct fluss_cluster *cluster);

/* HR_NOT_FOUND if there is none. */
MUST_USE enum hr_status fluss_cluster_table(struct fluss_cluster *cluster, Pb__TableReply **out,
                                            struct hr_error *err);

MUST_USE enum hr_status fluss_cluster_schema(struct fluss_cluster *cluster, uint16_t id,
                                             Pb__SchemaReply **out, struct hr_error *err);

/* The leaders of the table, or of all its partitions. It brings `servers` up to date. */
MUST_USE enum hr_status fluss_cluster_leaders(struct fluss_cluster *cluster, bool is_partitioned,
                                              Pb__MetadataReply **out, struct hr_error *err);

/* NULL unless it is listed. */
struct fluss_server *fluss_cluster_server(const struct fluss_cluster *cluster, int32_t id);
