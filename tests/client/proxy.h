/* A loopback proxy that knows Iggy's frames: it counts requests, holds them, and spoils them or
 * their replies. It has a thread of its own. Any thread, but only the test's may open it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum proxy_kind {
    PROXY_LOGIN,
    PROXY_PING,
    PROXY_SEND,  /* Iggy's or Headrace's */
    PROXY_POLL,  /* the same */
    PROXY_STORE, /* of an offset */
    PROXY_OTHER,
    PROXY_KIND_COUNT,
};

enum proxy_fault {
    PROXY_NO_FAULT,

    /* The server does not get the request. */
    PROXY_LOSE_REQUEST, /* the connection is reset */
    PROXY_DENY,         /* it is answered with HR_DENIED */
    PROXY_STRAND,       /* the client's side is closed; it goes on at proxy_release() */

    /* The server carries it out. */
    PROXY_LOSE_REPLY,    /* the connection is reset */
    PROXY_SWALLOW_REPLY, /* the connection goes on without it */
    PROXY_STALL_REPLY,   /* half of it comes, and then nothing more */
    PROXY_DAMAGE_REPLY,  /* its last byte changes */
    PROXY_SHORTEN_REPLY, /* a sound frame, without the last byte of its body */
    PROXY_INFLATE_REPLY, /* it claims 4 GiB */
    PROXY_MISNUMBER_REPLY,
};

struct proxy_counts {
    uint64_t connections;
    uint64_t requests[PROXY_KIND_COUNT]; /* that have come from clients */
    uint64_t replies[PROXY_KIND_COUNT];  /* that have come from the server */
    uint64_t all_requests, extension_requests;
    uint64_t faults;
    uint64_t most_sends; /* unanswered at one time */
};

struct proxy;

struct proxy *proxy_open(uint16_t server_port);
void proxy_close(struct proxy *proxy);

uint16_t proxy_port(const struct proxy *proxy);
struct proxy_counts proxy_counts(struct proxy *proxy);

/* For the next `count` requests of the kind, in place of any earlier order. */
void proxy_spoil(struct proxy *proxy, enum proxy_kind kind, enum proxy_fault fault, uint64_t count);

/* From now on, one in `n` requests of the kind is lost, or its reply is. 0 ends that. */
void proxy_lose_at_random(struct proxy *proxy, enum proxy_kind kind, uint32_t n, uint64_t seed);

/* Keeps requests of the kind, and all behind them, from the server until the release. */
void proxy_hold(struct proxy *proxy, enum proxy_kind kind);
void proxy_release(struct proxy *proxy);

/* Ends every connection. */
void proxy_cut(struct proxy *proxy);

/* While it is down, it ends every connection as soon as it is made. */
void proxy_set_down(struct proxy *proxy, bool is_down);

/* Takes the context out of later logins, so that the server offers no more than Iggy's own. */
void proxy_pose_as_iggy(struct proxy *proxy);
