/* The broker's clock: one thread that starts the work that is due by time. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "broker/broker.h"
#include "catalog/catalog.h"

/* A piece of periodic work. It runs on another thread, and never twice at once. */
struct chore {
    struct broker *broker;
    struct task task;
    struct catalog_job job;
    atomic_bool busy;
    uint64_t due_us;
};

struct upkeep {
    pthread_t thread;
    bool started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct chore catalog, offsets, retention, compaction, indexes, barriers, memory;
    bool lagging;
};

MUST_USE enum hr_status upkeep_start(struct broker *broker, struct hr_error *err);

/* Harmless if it never started. Chores that have begun go on until their threads are stopped. */
void upkeep_stop(struct broker *broker);
