/* Connecting to a server. headrace.h has the rules that all functions share. */
#ifndef HEADRACE_CLIENT_H
#define HEADRACE_CLIENT_H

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

/* One connection. Any number of threads may use it at once. Requests are pipelined, and those of
 * one thread are sent in the order of the calls.
 *
 * A timeout, a lost connection or a reply that breaks the protocol ends the connection: requests in
 * flight fail with that error, though the server may have carried them out, and so do later ones.
 */
struct hr_client;

struct hr_client_options {
    size_t struct_size;
    struct hr_runtime *runtime; /* by default the client starts one of its own */
    const char *username;       /* these two replace the URL's, and are not percent-decoded */
    const char *password;
    uint64_t connect_timeout_us; /* to connect and log in; 10 seconds by default */
    uint64_t request_timeout_us; /* from a call to its result; 30 seconds by default */
    uint64_t max_in_flight;      /* *_async calls beyond it get HR_WOULD_BLOCK; 1024 by default */
};

/* Connects to `iggy://USER:PASSWORD@HOST:PORT` and logs in. `iggy+tcp://` means the same. The user
 * and password are percent-decoded and appear in no error; without them only hr_ping() works. An
 * IPv6 host goes in brackets, and the port is 8090 if left out.
 *
 * Any thread. Looking up a host's name takes as long as the system's resolver allows. */
HR_API enum hr_status hr_client_connect(const char *url, const struct hr_client_options *options,
                                        struct hr_client **out, struct hr_error *err);

/* Fails the requests in flight with HR_DISCONNECTED, waits for their callbacks and frees the
 * client. No other thread may be using it, callbacks apart. Fails only inside a callback of the
 * client's runtime, with HR_WOULD_BLOCK, and the client then stays open. */
HR_API enum hr_status hr_client_close(struct hr_client *client);

/* Waits for the server to answer. Any thread. */
HR_API enum hr_status hr_ping(struct hr_client *client, struct hr_error *err);

/* A stream or topic: by its name, which is 1 to 255 bytes of UTF-8, or by id if `name` is NULL. */
struct hr_ref {
    const char *name;
    uint32_t id;
};

struct hr_topic_ref {
    struct hr_ref stream, topic;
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
