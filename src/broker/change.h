/* Requests that change streams, topics, groups, users or tokens. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "broker/secrets.h"
#include "catalog/catalog.h"

struct broker_change {
    struct broker_call call;
    enum action action;
    struct place place;

    /* Each action reads those that make sense for it. */
    struct bytes name;    /* in an update of a user or topic, empty keeps it */
    struct bytes options; /* a block of pairs */
    uint32_t count;       /* of partitions or segments */
    uint32_t partition;
    bool is_kafka;            /* `count` is the topic's total, and may be larger than Iggy allows */
    bool is_trial;            /* only check it */
    unsigned user_status;     /* for an update, 0 keeps it */
    struct bytes permissions; /* encoded; empty for none */
    struct bytes password, old_password;
    uint64_t lifetime_us; /* 0: no end */

    /* Optional. Changes a topic's options after `options` has, on another thread. */
    enum hr_status (*adjust)(struct broker_change *change, struct topic_options *options,
                             struct hr_error *err);

    /* Optional. After a success, shows what was created, on another thread and before anything else
     * can change. */
    void (*describe)(struct broker_change *change, const struct found *found);

    /* Results. */
    uint64_t op; /* 0 if nothing changed */
    struct secret_text token;

    /* The broker's own. */
    struct catalog_job job;
    struct password_hash hash, old_hash;
};

void broker_change(struct broker_change *change);
