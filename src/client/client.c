/* Connecting and logging in. */
#include <stdlib.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/session.h"
#include "client/url.h"
#include "wire/iggy/client_codec.h"

enum {
    DEFAULT_CONNECT_TIMEOUT_US = 10 * SECOND_US,
    DEFAULT_REQUEST_TIMEOUT_US = 30 * SECOND_US,
    DEFAULT_MAX_IN_FLIGHT = 1024,
};

static enum hr_status decode_login(struct request *request, struct reader *body,
                                   struct frame *frame, struct hr_error *err)
{
    (void)frame;
    (void)err;
    session_bind(request->session, iggy_hear_login(body));
    return HR_OK;
}

static const struct request_kind login_kind = {
    .action = "log in", .operation = IGGY_OP_LOGIN, .decode = decode_login};
static const struct request_kind ping_kind = {
    .action = "ping", .operation = IGGY_OP_READ, .code = IGGY_PING};

static bool is_credential(const char *text)
{
    return text != NULL && text[0] != '\0' && strlen(text) <= UINT8_MAX;
}

/* Fills in the defaults, and the login from `url`, which `options` then borrows. */
static enum hr_status complete(struct hr_client_options *options, const struct url *url,
                               struct hr_error *err)
{
    if (options->username == NULL && url->has_login)
        options->username = url->username;
    if (options->password == NULL && url->has_login)
        options->password = url->password;
    if ((options->username != NULL || options->password != NULL) &&
        !(is_credential(options->username) && is_credential(options->password)))
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a login needs a username and a password of 1 to 255 bytes");
    if (options->connect_timeout_us == 0)
        options->connect_timeout_us = DEFAULT_CONNECT_TIMEOUT_US;
    if (options->request_timeout_us == 0)
        options->request_timeout_us = DEFAULT_REQUEST_TIMEOUT_US;
    if (options->max_in_flight == 0)
        options->max_in_flight = DEFAULT_MAX_IN_FLIGHT;
    return HR_OK;
}

static enum hr_status try_address(const struct hr_client_options *options,
                                  const struct address *address, uint64_t timeout_us,
                                  struct session **out, struct hr_error *err)
{
    struct session_limits limits = {options->request_timeout_us, options->max_in_flight};
    enum hr_status status = session_open(options->runtime, address, limits, out, err);
    if (status != HR_OK)
        return status;
    struct request request;
    request_init(&request, options->username != NULL ? &login_kind : &ping_kind);
    if (options->username != NULL)
        iggy_ask_login(&request.head, bytes_of_text("libheadrace"), bytes_of_text(HEADRACE_VERSION),
                       bytes_of_text(options->username), bytes_of_text(options->password));
    status = session_call(*out, &request, timeout_us, err);
    if (status != HR_OK)
        session_close(*out);
    return status;
}

/* Each address gets an equal share of the time left. A server that answers ends the search. */
static enum hr_status try_addresses(const struct hr_client_options *options, const char *name,
                                    struct session **out, struct hr_error *err)
{
    uint64_t started_us = clock_steady_us();
    struct address_list list;
    enum hr_status status = address_resolve_all(name, &list, err);
    if (status != HR_OK)
        return status;
    size_t tried = 0;
    do {
        uint64_t spent_us = clock_steady_us() - started_us;
        uint64_t left_us = options->connect_timeout_us - MIN(spent_us, options->connect_timeout_us);
        uint64_t share_us = left_us / (list.count - tried);
        status = try_address(options, &list.items[tried], MAX(share_us, 1), out, err);
    } while (++tried < list.count &&
             (status == HR_DISCONNECTED || status == HR_TIMEOUT || status == HR_IO));
    return status;
}

static enum hr_status connect_with(struct hr_client_options options, const char *name,
                                   struct session **out, struct hr_error *err)
{
    struct hr_runtime *own = NULL;
    enum hr_status status = options.runtime != NULL ? runtime_check_may_wait(options.runtime, err)
                                                    : hr_runtime_create(&own, err);
    if (status != HR_OK)
        return status;
    if (own != NULL)
        options.runtime = own;
    status = try_addresses(&options, name, out, err);
    hr_runtime_release(own);
    return status;
}

enum hr_status hr_client_connect(const char *url, const struct hr_client_options *options,
                                 struct hr_client **out, struct hr_error *err)
{
    if (url == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_client *client = malloc(sizeof *client);
    if (client == NULL)
        return error_no_memory(err);
    struct hr_client_options chosen;
    struct url parsed;
    struct hr_error cause; /* an address may fail although the call succeeds */
    enum hr_status status = argument_read_struct(&chosen, sizeof chosen, options, &cause);
    if (status == HR_OK)
        status = url_parse(url, &parsed, &cause);
    if (status == HR_OK)
        status = complete(&chosen, &parsed, &cause);
    if (status == HR_OK)
        status = connect_with(chosen, parsed.address, &client->session, &cause);
    if (status != HR_OK) {
        free(client);
        if (err != NULL)
            *err = cause;
        return status;
    }
    *out = client;
    return HR_OK;
}

enum hr_status hr_client_close(struct hr_client *client)
{
    enum hr_status status = client != NULL ? session_close(client->session) : HR_OK;
    if (status == HR_OK)
        free(client);
    return status;
}

enum hr_status hr_ping(struct hr_client *client, struct hr_error *err)
{
    if (client == NULL)
        return error_null_argument(err);
    struct request request;
    request_init(&request, &ping_kind);
    return session_call(client->session, &request, 0, err);
}
