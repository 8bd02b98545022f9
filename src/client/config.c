#include "client/config.h"

#include "base/clock.h"
#include "client/arguments.h"
#include "client/url.h"

static bool copy_text(char *out, size_t capacity, const char *text)
{
    size_t size = text != NULL ? strlen(text) : 0;
    if (size == 0 || size >= capacity)
        return false;
    memmove(out, text, size + 1);
    return true;
}

enum hr_status credentials_set(struct credentials *out, const char *username, const char *secret,
                               struct hr_error *err)
{
    if (username == NULL)
        out->username[0] = '\0';
    else if (!copy_text(out->username, sizeof out->username, username))
        return error_set(err, HR_INVALID_ARGUMENT, "a username must have 1 to 255 bytes");
    if (!copy_text(out->secret, sizeof out->secret, secret))
        return error_set(err, HR_INVALID_ARGUMENT, "a %s must have 1 to 255 bytes",
                         username != NULL ? "password" : "token");
    return HR_OK;
}

static enum hr_status take_login(struct credentials *login, const struct hr_client_options *options,
                                 struct hr_error *err)
{
    bool has_password_login = options->username != NULL || options->password != NULL;
    if (options->token != NULL && has_password_login)
        return error_set(err, HR_INVALID_ARGUMENT, "give a token or a password, and not both");
    if (options->token != NULL)
        return credentials_set(login, NULL, options->token, err);
    if (has_password_login && login->username[0] == '\0')
        login->secret[0] = '\0'; /* a token is no password */
    if (!has_password_login && login->username[0] == '\0')
        return HR_OK;
    return credentials_set(login, options->username != NULL ? options->username : login->username,
                           options->password != NULL ? options->password : login->secret, err);
}

static enum hr_status take_tls(struct client_config *config,
                               const struct hr_client_options *options, struct hr_error *err)
{
    config->tls |= options->tls;
    config->tls_verifies &= !options->tls_insecure;
    /* Whoever names an authority believes that the password travels under TLS. */
    if (!config->tls && (options->tls_ca_file != NULL || options->tls_name != NULL))
        return error_set(err, HR_INVALID_ARGUMENT, "tls_ca_file and tls_name need `tls`");
    if (options->tls_ca_file != NULL &&
        !copy_text(config->tls_ca_file, sizeof config->tls_ca_file, options->tls_ca_file))
        return error_set(err, HR_INVALID_ARGUMENT, "tls_ca_file must have 1 to 1023 bytes");
    if (options->tls_name != NULL &&
        !copy_text(config->tls_name, sizeof config->tls_name, options->tls_name))
        return error_set(err, HR_INVALID_ARGUMENT, "tls_name must have 1 to 255 bytes");
    if (config->tls_name[0] == '\0')
        memcpy(config->tls_name, config->host, sizeof config->host);
    return HR_OK;
}

static void take_number(uint64_t *setting, uint64_t given)
{
    if (given != 0)
        *setting = given;
}

enum hr_status config_load(const char *url, const struct hr_client_options *options,
                           struct client_config *out, struct hr_error *err)
{
    *out = (struct client_config){.connect_timeout_us = 10 * SECOND_US,
                                  .request_timeout_us = 30 * SECOND_US,
                                  .heartbeat_interval_us = 5 * SECOND_US,
                                  .max_in_flight = 1024,
                                  .reconnect_retries = HR_UNLIMITED,
                                  .reconnects = !options->no_reconnect,
                                  .waits_for_server = options->wait_for_server,
                                  .tls_verifies = true};
    enum hr_status status = url_parse(url, out, err);
    if (status == HR_OK)
        status = take_login(&out->credentials, options, err);
    if (status == HR_OK)
        status = take_tls(out, options, err);
    take_number(&out->connect_timeout_us, options->connect_timeout_us);
    take_number(&out->request_timeout_us, options->request_timeout_us);
    take_number(&out->heartbeat_interval_us, options->heartbeat_interval_us);
    take_number(&out->max_in_flight, options->max_in_flight);
    take_number(&out->reconnect_interval_us, options->reconnect_interval_us);
    out->reconnect_retries = argument_or(options->reconnect_retries, out->reconnect_retries);
    return status;
}
