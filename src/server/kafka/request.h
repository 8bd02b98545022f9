/* One Kafka request, from its frame to its reply, and the connection that it came on. Thread: the
 * loop's. */
#pragma once

#include "broker/view.h"
#include "server/front.h"
#include "server/kafka/login.h"
#include "wire/kafka/errors.h"
#include "wire/kafka/messages.h"

enum { KAFKA_NODE_ID = 1, KAFKA_PRODUCE_KEY = 0, KAFKA_SASL_AUTHENTICATE_KEY = 36 };

struct kafka_peer {
    struct front_peer base;
    struct list requests; /* begun and not yet answered, in order */
    unsigned request_count;
    size_t request_bytes;
    struct frame held;   /* has arrived, and may not begin yet */
    struct timer *timer; /* made when a request first waits */
    struct kafka_login login;
    bool advancing;
};

struct kafka_request {
    struct kafka_peer *peer;
    struct list link;
    struct frame frame;
    const struct kafka_api *api;
    struct kafka_dialect dialect;
    int32_t correlation_id;
    struct bytes client_id;

    struct arena arena; /* holds both messages, and whatever the handler needs */
    void *in, *out;
    void *work;                                          /* the handler's */
    void (*stop_waiting)(struct kafka_request *request); /* set while it waits for others */
    void (*release)(struct kafka_request *request);      /* optional: frees what `work` owns */

    struct output reply;
    uint64_t begun_us; /* or METER_WAITED */
    bool is_begun;     /* by its handler, and not waiting for the login */
    bool is_bare;      /* a SASL token alone, which is served as SaslAuthenticate */
    bool is_answered;
    bool is_silent; /* it gets no reply */
    bool ends_connection;
};

/* A broker_call for this request. */
struct broker_call kafka_call(struct kafka_request *request,
                              void (*done)(struct broker_call *call));

/* Zeroed, and freed with the request. After a NULL, just answer: the connection is then closed. */
void *kafka_allocate(struct kafka_request *request, size_t count, size_t size);

/* Gives an array of a response this many zeroed items. False after a failure, as above. */
#define KAFKA_FILL(request, array, wanted) \
    kafka_fill(request, &(array), wanted, sizeof *(array).items)
bool kafka_fill(struct kafka_request *request, void *array, size_t count, size_t size);

struct bytes kafka_copy(struct kafka_request *request, struct bytes bytes);

/* An error's text, as valid UTF-8. */
struct bytes kafka_message(struct kafka_request *request, const struct hr_error *error);

/* Sorts items that begin with a name, keeps one of each, and returns their count. Or else a short
 * request could ask for a huge answer. */
size_t kafka_drop_repeats(void *items, size_t count, size_t item_size);

/* For the many responses that list the request's topics and partitions in the request's order:
 * makes `out` like `in`, with zeroed partitions of that size. Both are arrays of some
 * kafka_*_topic. Returns the count of all partitions, or SIZE_MAX after a failure. */
size_t kafka_mirror_topics(struct kafka_request *request, const void *in, void *out,
                           size_t partition_size);

/* Each also counts the error, and sees to it that a connection whose session was revoked ends. */
int16_t kafka_error(struct kafka_request *request, enum hr_status status);
int16_t kafka_group_error(struct kafka_request *request, enum hr_status status);

/* The same where Kafka has a more exact code than that of the status. Returns it. */
int16_t kafka_error_as(struct kafka_request *request, enum hr_status status, enum kafka_error code);

/* KAFKA_NO_ERROR if the client knows the present leader epoch, or claims none. */
int16_t kafka_check_epoch(struct kafka_request *request, int32_t claimed);

/* One of these two ends every request, which is gone afterwards. The first encodes `out`. The
 * second closes the connection, as Kafka does where a response has no place for an error. */
void kafka_answer(struct kafka_request *request);
void kafka_hang_up(struct kafka_request *request, const struct hr_error *cause);

/* In place of kafka_answer(), for a request that `is_bare`. */
void kafka_answer_bare(struct kafka_request *request, struct bytes token);

/* peer.c */

/* The request's reply is ready to go, in its turn. */
void kafka_peer_answered(struct kafka_request *request);

/* For every request that has begun to wait. Has its `stop_waiting` called when its connection ends,
 * as it may have during the login, or at this time of the steady clock (UINT64_MAX: never). */
void kafka_peer_limit_wait(struct kafka_request *request, uint64_t deadline_us);

/* apis.c: decodes the request, sees that its client is logged in, and runs its handler. */
void kafka_dispatch(struct kafka_request *request);
