/* Runs connectors, each on its own thread and with its own connection to the server. */
#pragma once

#include "connect/sink.h"
#include "connect/source.h"

struct transforms;

/* Which server, and as whom. */
struct server_access {
    const char *url;
    struct hr_client_options options;
};

/* The runtime borrows all of it. */
struct connector_config {
    const char *name;
    const char *place;                /* "FILE:LINE" for errors at the start, or NULL */
    const struct source_kind *source; /* one of these two */
    const struct sink_kind *sink;
    const void *settings;
    struct connector_topic topic;
    struct connector_topic dead_letter; /* NULL names for none */
    struct transforms *transforms;      /* or NULL */
    uint64_t batch_length;              /* of a sink */
    uint64_t backoff_min_us, backoff_max_us;
};

enum connector_state {
    CONNECTOR_STARTING,
    CONNECTOR_RUNNING,
    CONNECTOR_DEGRADED, /* it runs, but has reported a part */
    CONNECTOR_RETRYING,
    CONNECTOR_FAILED,
    CONNECTOR_STOPPED,
};

struct connector_status {
    const struct connector_config *config;
    enum connector_state state;
    uint64_t messages, bytes; /* stored or delivered, as are all counts, since the start */
    uint64_t dead_letters, failures;
    uint64_t gaps, gap_offsets;
    uint64_t lag; /* in offsets, over all splits or partitions */
    uint64_t splits, faulty_parts;
    char error[sizeof((struct hr_error *)0)->message]; /* why it is not running well, or empty */
    char last_gap[sizeof((struct hr_error *)0)->message];
};

struct runtime;

struct runtime_config {
    const struct server_access *server;
    const struct connector_config *connectors;
    size_t connector_count;
    const struct logger *logger;
    /* Called once, on any thread, when the last connector has ended. */
    void (*ended)(void *context);
    void *context;
};

/* Opens and closes each connector, changing nothing, and logs the results. False if any failed. */
MUST_USE bool runtime_check(const struct runtime_config *config);

/* Borrows the config. */
MUST_USE enum hr_status runtime_start(const struct runtime_config *config, struct runtime **out,
                                      struct hr_error *err);

/* Any thread, until the stop. */
struct connector_status runtime_status(struct runtime *runtime, size_t index);

/* Lets each connector finish what it is doing, and frees the runtime. False if any had failed. */
bool runtime_stop(struct runtime *runtime);
