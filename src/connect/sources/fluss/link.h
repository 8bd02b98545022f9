/* A connection to one of Fluss's servers, with at most one request in flight. Every wait ends after
 * `poll_timeout` of silence, or with HR_CANCELLED once the connector is to stop. A failure other
 * than a refusal closes the link. */
#pragma once

#include "connect/connector.h"
#include "connect/sources/fluss/frame.h"
#include "connect/sources/fluss/settings.h"

/* What a fetch asks for at most. Fluss sends more when a first batch is larger. */
enum { FLUSS_FETCH_SIZE = 4 * MIB, FLUSS_BUCKET_FETCH_SIZE = MIB };

enum { FLUSS_ADDRESS_CAPACITY = 272 };

/* What a source's links share. Replies are read one at a time, so memory does not grow with the
 * number of servers. */
struct fluss_wire {
    struct connector *connector;
    const struct fluss_settings *settings;
    struct buffer frame;
    uint64_t links_opened;
};

/* Zeroed memory is a closed one. */
struct fluss_link {
    struct fluss_wire *wire;
    char address[FLUSS_ADDRESS_CAPACITY];
    bool is_open;
    int fd;
    uint64_t serial;      /* another at each opening, and never 0 */
    enum fluss_call call; /* of the last request */
    uint32_t request_id;
};

/* Connects to HOST:PORT, and logs in. */
MUST_USE enum hr_status fluss_link_open(struct fluss_link *link, struct fluss_wire *wire,
                                        struct bytes address, struct hr_error *err);
void fluss_link_close(struct fluss_link *link);

MUST_USE enum hr_status fluss_link_send(struct fluss_link *link, enum fluss_call call,
                                        const ProtobufCMessage *request, struct hr_error *err);

/* The result is as from fluss_reply_parse(). */
MUST_USE enum hr_status fluss_link_receive(struct fluss_link *link, void **out,
                                           struct hr_error *err);

MUST_USE enum hr_status fluss_link_call(struct fluss_link *link, enum fluss_call call,
                                        const ProtobufCMessage *request, void **out,
                                        struct hr_error *err);
