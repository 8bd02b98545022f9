#include "connect/host.h"

#include "command/process.h"
#include "command/stop_signal.h"
#include "connect/status.h"

struct server_access host_server_access(const struct connection *connection)
{
    return (struct server_access){connection_url(connection),
                                  connection_options(connection, (struct hr_client_options){0})};
}

enum hr_status host_check_server(const struct server_access *server, struct hr_error *err)
{
    struct hr_client_options options = server->options;
    options.struct_size = sizeof options;
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_create(server->url, &options, &client, err);
    if (status == HR_OK)
        hr_client_close(client);
    return status;
}

/* Leaves `*out` NULL where there is to be none. */
static enum hr_status listen_for_status(const char *address, const struct logger *logger,
                                        struct status_listener **out, struct hr_error *err)
{
    if (status_is_off(address))
        return HR_OK;
    enum hr_status status =
        status_listener_open(address != NULL ? address : HOST_STATUS_ADDRESS, out, err);
    if (status != HR_OK && address == NULL) {
        logger_warn(logger, "going on without status and metrics: %s; give another address",
                    err->message);
        return HR_OK;
    }
    if (status != HR_OK)
        error_prefix(err, "status and metrics");
    return status;
}

static void on_ended(void *stop)
{
    stop_signal_wake(stop);
}

/* Closes the listener. */
static enum hr_status run(const struct runtime_config *config, struct status_listener *listener,
                          struct stop_signal *stop, struct hr_error *err)
{
    struct runtime *runtime = NULL;
    enum hr_status status = runtime_start(config, &runtime, err);
    if (status != HR_OK) {
        status_listener_close(listener);
        return status;
    }
    if (listener != NULL)
        status = status_listener_serve(listener, runtime, config, err);
    if (status == HR_OK) {
        const char *cause = stop_signal_wait(stop);
        if (cause != NULL)
            logger_info(config->logger, "stopping on %s; a second signal ends the process at once",
                        cause);
        else
            status = error_set(err, HR_CANCELLED, "no connector is left running");
    }
    status_listener_close(listener);
    if (!runtime_stop(runtime) && status == HR_OK)
        status = error_set(err, HR_CANCELLED, "a connector had failed before the stop");
    return status;
}

enum hr_status host_run(struct runtime_config config, const char *status_listen,
                        struct hr_error *err)
{
    process_ignore_write_signals();
    process_raise_file_limit(); /* each connector has descriptors of its own */
    struct stop_signal stop;
    enum hr_status status = stop_signal_open(&stop, err);
    if (status != HR_OK)
        return status;
    config.ended = on_ended;
    config.context = &stop;
    struct status_listener *listener = NULL;
    status = host_check_server(config.server, err);
    if (status == HR_OK)
        status = listen_for_status(status_listen, config.logger, &listener, err);
    if (status == HR_OK)
        status = run(&config, listener, &stop, err);
    stop_signal_close(&stop);
    return status;
}
