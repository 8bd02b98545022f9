/* Connecting to a server. headrace.h has the rules that all functions share. */
#ifndef HEADRACE_CLIENT_H
#define HEADRACE_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <headrace/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread that does the I/O of any number of clients and runs their callbacks. It has every
 * signal blocked. Neither it nor its clients can be used in the child of a fork(). */
struct hr_runtime;

/* Any thread. */
HR_API enum hr_status hr_runtime_create(struct hr_runtime **out, struct hr_error *err);

/* Lets go of the runtime, which ends once its last client is closed too. Any thread. */
HR_API void hr_runtime_release(struct hr_runtime *runtime);

#define HR_UNLIMITED UINT64_MAX
#define HR_ZERO (UINT64_MAX - 1)

/* One connection. Any number of threads may use it at once. Requests are pipelined, and those of
 * one thread are sent in the order of the calls.
 *
 * A timeout or a reply that breaks the protocol ends the connection. Whenever it ends, requests in
 * flight fail, though the server may have carried them out; one that changes nothing is first tried
 * once more. The next request connects and logs in again, and fails with HR_NOT_CONNECTED if that
 * takes longer than its timeout, or at once if the server refuses the credentials. */
struct hr_client;

/* Each of these that is set replaces what the URL says. */
struct hr_client_options {
    size_t struct_size;
    struct hr_runtime *runtime; /* by default the client starts one of its own */

    const char *username; /* none of these three is percent-decoded */
    const char *password;
    const char *token; /* in place of the other two */

    uint64_t connect_timeout_us;    /* to look up, connect and log in; 10 seconds by default */
    uint64_t request_timeout_us;    /* from a call to its result; 30 seconds by default */
    uint64_t heartbeat_interval_us; /* between pings on an idle connection; 5 seconds by default */
    uint64_t max_in_flight;         /* hr_send_async() and hr_poll_async() calls; 1024 by default */

    uint64_t reconnect_interval_us; /* by default it grows from 20 ms to a second */
    uint64_t reconnect_retries; /* failed attempts that a request waits out; HR_ZERO; unlimited */
    bool no_reconnect;          /* after a loss, requests fail until hr_client_open() */
    bool wait_for_server;       /* hr_client_open() retries too, until the connect timeout */

    bool tls;                /* verifies the server's certificate and name */
    bool tls_insecure;       /* with `tls`: verifies neither */
    const char *tls_ca_file; /* PEM; by default the system's authorities */
    const char *tls_name;    /* that the certificate must have; by default the URL's host */
};

/* Makes a client for `iggy://USER:PASSWORD@HOST:PORT?KEY=VALUE&...`, without connecting yet.
 * `iggy+tcp://` means the same, and `iggy://iggypat-TOKEN@HOST` logs in with a token. Credentials
 * are percent-decoded and appear in no error; without any, only hr_ping() and hr_login() work. An
 * IPv6 host goes in brackets, and the port is 8090 if left out. The keys are:
 *
 *     tls, tls_validate_certificate                   true or false
 *     tls_ca_file, tls_domain                         either one turns `tls` on, unless it is given
 *     connect_timeout, request_timeout,
 *     heartbeat_interval, reconnection_interval       such as 500ms or 5s
 *     reconnection_retries                            a number, or unlimited
 *     nodelay, reestablish_after                      accepted for Iggy's sake, to no effect
 *
 * Any thread. */
HR_API enum hr_status hr_client_create(const char *url, const struct hr_client_options *options,
                                       struct hr_client **out, struct hr_error *err);

/* Connects and logs in, unless that is done already. Until then requests fail at once with
 * HR_NOT_CONNECTED. The first opening reads the TLS authorities. Any thread. */
HR_API enum hr_status hr_client_open(struct hr_client *client, struct hr_error *err);

/* hr_client_create() and hr_client_open() in one. */
HR_API enum hr_status hr_client_connect(const char *url, const struct hr_client_options *options,
                                        struct hr_client **out, struct hr_error *err);

/* Undoes hr_client_open(), and so makes every call that waits for the server return. Any thread,
 * also while others use the client. Fails only inside a callback, with HR_WOULD_BLOCK. */
HR_API enum hr_status hr_client_disconnect(struct hr_client *client);

/* Fails the requests in flight with HR_DISCONNECTED, waits for their callbacks and frees the
 * client. No other thread may be using it, callbacks apart. Its producers and consumers fail from
 * then on, and must still be freed. Fails only inside a callback of the client's runtime, with
 * HR_WOULD_BLOCK, and the client then stays open. */
HR_API enum hr_status hr_client_close(struct hr_client *client);

/* Each opens the client if need be, and logs in anew, which fails the requests in flight. The
 * credentials are kept for reconnecting; after a failure the earlier ones are. Any thread. */
HR_API enum hr_status hr_login(struct hr_client *client, const char *username, const char *password,
                               struct hr_error *err);
HR_API enum hr_status hr_login_with_token(struct hr_client *client, const char *token,
                                          struct hr_error *err);

/* Ends the session and its memberships of groups, and forgets the credentials. Any thread. */
HR_API enum hr_status hr_logout(struct hr_client *client, struct hr_error *err);

/* What a server can do beyond Iggy 0.9. */
enum hr_feature {
    HR_FEATURE_IDEMPOTENCE = 1 << 0,  /* a producer's retry never stores a second copy */
    HR_FEATURE_LONG_POLLING = 1 << 1, /* it wakes an idle consumer */
    HR_FEATURE_EXPLANATIONS = 1 << 2, /* its refusals say why */
    HR_FEATURE_CHANGE_LOG = 1 << 3,   /* it has one, and wakes a mirror */
    HR_FEATURE_KAFKA_GROUPS = 1 << 4, /* it shows and changes those of Kafka's clients */
    HR_FEATURE_CUTS = 1 << 5,         /* it has barrier groups, and gives backups */
    HR_FEATURE_CHECKPOINTS = 1 << 6,  /* it stores a source's position with its messages */
};

/* As of the last login, or 0. Any thread. */
HR_API uint64_t hr_client_features(const struct hr_client *client);

/* Waits for the server to answer. Any thread. */
HR_API enum hr_status hr_ping(struct hr_client *client, struct hr_error *err);

/* A stream, topic, group, user or consumer: by its name, which is 1 to 255 bytes of UTF-8, or by id
 * if `name` is NULL. */
struct hr_ref {
    const char *name;
    uint32_t id;
};

struct hr_topic_ref {
    struct hr_ref stream, topic;
};

/* Whose offsets are meant: a group's, or those of a single consumer, which needs no creating. */
struct hr_consumer_ref {
    struct hr_ref ref;
    bool is_group;
};

static inline struct hr_ref hr_by_name(const char *name)
{
    /* A missing name must be an error, and not come to mean id 0. */
    struct hr_ref ref = {name != NULL ? name : "", 0};
    return ref;
}

static inline struct hr_ref hr_by_id(uint32_t id)
{
    struct hr_ref ref = {NULL, id};
    return ref;
}

static inline struct hr_topic_ref hr_topic_by_name(const char *stream, const char *topic)
{
    struct hr_topic_ref ref = {hr_by_name(stream), hr_by_name(topic)};
    return ref;
}

#ifdef __cplusplus
}
#endif

#endif
