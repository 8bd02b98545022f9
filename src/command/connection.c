#include "command/connection.h"

#include "command/advice.h"

enum hr_status connection_prepare(struct connection *connection, struct hr_error *err)
{
    bool has_password = connection->user != NULL || connection->password_file != NULL;
    if (has_password && connection->token_file != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--token-file goes with neither --user nor --password-file");
    if (has_password)
        return secret_read(connection->password_file, "--password-file", "Password",
                           &connection->secret, err);
    if (connection->token_file != NULL)
        return secret_read(connection->token_file, "--token-file", NULL, &connection->secret, err);
    return HR_OK;
}

static const char *advice_for(const struct connection *connection, enum hr_status status)
{
    switch (status) {
    case HR_DISCONNECTED:
    case HR_NOT_CONNECTED:
    case HR_TIMEOUT:
    case HR_MALFORMED:
        return connection->url == NULL
                   ? "start a server with `headrace serve --dev`, or name one with --url or "
                     "HEADRACE_URL"
                   : "check that the server runs, that this is its Iggy port, and whether it wants "
                     "TLS (--ca-file FILE, or ?tls=true in the URL)";
    case HR_TLS:
        return "check that the server speaks TLS, and name its authority with --ca-file";
    case HR_BAD_CREDENTIALS:
        return "give a user and password in --url or HEADRACE_URL, or with --user and "
               "--password-file";
    case HR_BAD_TOKEN:
        return "it may have expired; `headrace token create` makes another";
    default:
        return NULL;
    }
}

const char *connection_url(const struct connection *connection)
{
    return connection->url != NULL ? connection->url : CONNECTION_DEFAULT_URL;
}

struct hr_client_options connection_options(const struct connection *connection,
                                            struct hr_client_options options)
{
    options.struct_size = sizeof options;
    options.username = connection->user;
    if (connection->token_file != NULL)
        options.token = connection->secret.text;
    else if (connection->secret.text[0] != '\0')
        options.password = connection->secret.text;
    options.tls = connection->ca_file != NULL;
    options.tls_ca_file = connection->ca_file;
    options.connect_timeout_us = options.request_timeout_us = connection->timeout_us;
    return options;
}

enum hr_status connection_open(const struct connection *connection,
                               struct hr_client_options options, struct hr_client **out,
                               struct hr_error *err)
{
    options = connection_options(connection, options);
    enum hr_status status = hr_client_connect(connection_url(connection), &options, out, err);
    const char *advice = advice_for(connection, status);
    if (advice != NULL)
        advice_add(err, "%s", advice);
    return status;
}
