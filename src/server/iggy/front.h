/* The Iggy front end's share of one event loop. Thread: that loop's. */
#pragma once

#include "broker/broker.h"
#include "net/address.h"
#include "net/loop.h"
#include "net/tls.h"
#include "server/process.h"
#include "server/settings.h"

struct iggy_front {
    /* Set by the server, and borrowed until `stopped`. */
    struct loop *loop;
    struct broker *broker;
    struct tls_context *tls; /* NULL for plain TCP */
    struct process *process;
    const struct server_settings *settings;
    const struct logger *logger;
    uint16_t http_port;                         /* 0 if it is off */
    void (*departed)(struct iggy_front *front); /* once for each socket adopted */
    void (*stopped)(struct iggy_front *front);

    /* The front end's own. */
    struct list peers;
    struct timer *patrol;
    struct logger_limit warnings;
    bool stopping;
    uint64_t stop_deadline_us;
};

MUST_USE enum hr_status iggy_front_open(struct iggy_front *front, struct hr_error *err);

/* Takes over the socket. */
void iggy_front_adopt(struct iggy_front *front, int socket, const struct address *remote);

/* Answers the requests that have begun, closes every connection, and then calls `stopped`. */
void iggy_front_stop(struct iggy_front *front);
