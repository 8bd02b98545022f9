/* Requests that change streams, topics, groups, users or tokens. */
#pragma once

#include "broker/access.h"
#include "broker/broker.h"
#include "broker/secrets.h"
#include "catalog/catalog.h"
#include "model/resource_options.h"

struct broker_change {
    struct broker_call call;
    enum action action;
    struct place place;

    /* Each action reads those that make sense for it. */
    struct bytes name;    /* in an update, empty keeps it */
    struct bytes options; /* a block of pairs */
    uint32_t resets;      /* of a topic's options, a bit each */
    uint32_t count;       /* of partitions or segments */
    uint32_t partition;
    bool is_kafka;            /* `count` is the topic's total, and may be larger than Iggy allows */
    bool is_trial;            /* only check it */
    unsigned user_status;     /* for an update, 0 keeps it */
    struct bytes permissions; /* encoded; empty for none */
    struct bytes password, old_password;
    uint64_t lifetime_us; /* 0: no end */

    /* In a session with a secret, or 0. The last one is not carried out again, but gets its first
     * result; an earlier one, or one of another kind, gives HR_REQUEST_TOO_OLD. */
    uint64_t request_number;
    uint8_t request_kind;   /* it is stored */
    enum hr_status refusal; /* one that is known already, with its cause in `call.err` */

    /* Optional. Changes a topic's options after `options` has, on another thread. */
    enum hr_status (*adjust)(struct broker_change *change, struct topic_options *options,
                             struct hr_error *err);

    /* Optional. After a success, shows what was created, on another thread and before anything else
     * can change. */
    void (*describe)(struct broker_change *change, const struct found *found);

    /* Results. */
    uint64_t op; /* if nothing changed, 0; with a request number, 0 if a retry may differ */
    struct secret_text token;

    /* The broker's own. */
    struct catalog_job job;
    struct password_hash hash, old_hash;
    struct change_receipt receipt;
    bool is_repeat;
};

/* For an update. It borrows from the patch. */
static inline void broker_change_take_patch(struct broker_change *change,
                                            const struct resource_patch *patch)
{
    change->name = patch->name;
    change->user_status = patch->user_status;
    change->options = buffer_bytes(&patch->topic_options);
    change->resets = patch->topic_resets;
}

void broker_change(struct broker_change *change);
