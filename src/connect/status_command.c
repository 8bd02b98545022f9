/* `headrace connect status`: asks a running process for its /status. */
#include "connect/commands.h"

#include <curl/curl.h>

#include "command/show.h"
#include "connect/config.h"
#include "connect/host.h"
#include "connect/status.h"
#include "net/address.h"
#include "json/tree.h"

#define REPLY_BYTES_MAX (16 * MIB)
#define WAIT_SECONDS_MAX 10L

struct flags {
    char *address;
};

/* clang-format off */
static const struct setting flag_rows[] = {
    {"address", offsetof(struct flags, address), .type = SETTING_TEXT, .value_name = "HOST:PORT",
     SYNONYMS("url", "host", "status-listen"),
     .help = "The process's status_listen. By default the config's, or else "
             HOST_STATUS_ADDRESS "."},
};
/* clang-format on */

static const struct field columns[] = {
    {"name", "name", AS_TEXT},
    {"kind", "kind", AS_TEXT},
    {"state", "state", AS_TEXT},
    {"messages", "messages", AS_NUMBER},
    {"lag", "lag", AS_NUMBER},
    {"dead-letters", "dead_letters", AS_NUMBER},
    {"gaps", "gaps", AS_NUMBER},
    {"error", "error", AS_TEXT},
    {0},
};

static size_t on_data(const char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct buffer *reply = context;
    buffer_put(reply, data, size);
    return reply->failed || reply->size > REPLY_BYTES_MAX ? 0 : size;
}

static enum hr_status fetch(const struct address *address, struct buffer *reply,
                            struct hr_error *err)
{
    char url[128];
    (void)snprintf(url, sizeof url, "http://%s/status", address_format(address).text);
    CURL *curl = curl_easy_init();
    if (curl == NULL)
        return error_no_memory(err);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, WAIT_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    if (code == CURLE_OK)
        return HR_OK;
    return error_set(err, HR_NOT_CONNECTED,
                     "no status from %s: %s; check that `headrace connect` or `headrace "
                     "kafka-sync` runs, and give its status_listen with --address",
                     url, curl_easy_strerror(code));
}

static enum hr_status show(const struct call *call, const char *address, struct bytes reply,
                           struct hr_error *err)
{
    struct json_object *document = NULL;
    enum hr_status status = json_tree_parse(reply, &document, NULL);
    struct json_object *connectors = json_get(document, "connectors");
    if (status != HR_OK || !json_object_is_type(connectors, json_type_array)) {
        status =
            error_set(err, HR_MALFORMED, "what answers at %s is not `headrace connect`", address);
    } else if (call->json) {
        document_print(json_object_get(document));
    } else {
        show_table(call, json_object_get(connectors), columns);
        for (size_t i = 0; i < json_object_array_length(connectors); i++) {
            struct json_object *connector = json_object_array_get_idx(connectors, i);
            struct bytes gap = json_get_text(connector, "last_gap");
            if (gap.size > 0)
                command_confirm(call, NULL, "The last gap of %.*s: %.*s",
                                BYTES_TEXT(json_get_text(connector, "name")), BYTES_TEXT(gap));
        }
    }
    json_tree_free(document);
    return status;
}

static enum hr_status ask(const struct call *call, const char *text, struct hr_error *err)
{
    if (status_is_off(text))
        return error_set(err, HR_INVALID_ARGUMENT, "there is nothing to ask: status_listen is off");
    struct address address;
    enum hr_status status = address_resolve(text, &address, err);
    if (status != HR_OK)
        return status;
    if (address_port(&address) == 0)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "with port 0, only the process's log has the address; give it with "
                         "--address");
    struct buffer reply = {0};
    status = fetch(&address, &reply, err);
    if (status == HR_OK)
        status = show(call, text, buffer_bytes(&reply), err);
    buffer_free(&reply);
    return status;
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (flags->address != NULL)
        return ask(call, flags->address, err);
    if (call->operands[0] == NULL)
        return ask(call, HOST_STATUS_ADDRESS, err);
    struct config config;
    enum hr_status status = config_load_status_listen(call->operands[0], &config, err);
    if (status == HR_OK)
        status = ask(
            call, config.status_listen != NULL ? config.status_listen : HOST_STATUS_ADDRESS, err);
    config_free(&config);
    return status;
}

const struct command connect_status_command = {
    "status",
    "[CONFIG]",
    "Show how the connectors of a running process are doing",
    run,
    "headrace connect status\n"
    "headrace connect status connectors.yaml --json",
    COMMAND_FLAGS(flag_rows, struct flags),
    .is_local = true,
};
