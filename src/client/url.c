#include "client/url.h"

#include <stdio.h>
#include <strings.h>

#include "base/units.h"

enum { DEFAULT_PORT = 8090, HOST_BYTES_MAX = 255 };

#define TOKEN_PREFIX "iggypat-"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static enum hr_status refuse(struct hr_error *err, const char *problem)
{
    return error_set(err, HR_INVALID_ARGUMENT,
                     "the URL %s; it should look like iggy://USER:PASSWORD@HOST:PORT", problem);
}

static const char *skip_scheme(const char *text)
{
    static const char *const schemes[] = {"iggy://", "iggy+tcp://"};
    for (size_t i = 0; i < ARRAY_LENGTH(schemes); i++)
        if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0)
            return text + strlen(schemes[i]);
    return NULL;
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = digit | ('a' - 'A');
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* False for a bad escape, and if the result is empty or too long. */
static bool decode(const char *text, const char *end, char *out, size_t capacity)
{
    size_t size = 0;
    for (; text < end && size + 1 < capacity; size++) {
        if (*text != '%') {
            out[size] = *text++;
            continue;
        }
        int high = end - text >= 3 ? hex_value(text[1]) : -1;
        int low = high >= 0 ? hex_value(text[2]) : -1;
        if (low < 0 || (high == 0 && low == 0))
            return false;
        out[size] = (char)(high * 16 + low);
        text += 3;
    }
    out[size] = '\0';
    return size > 0 && text == end;
}

static enum hr_status parse_login(const char *text, const char *end, struct credentials *out,
                                  struct hr_error *err)
{
    const char *colon = memchr(text, ':', (size_t)(end - text));
    bool is_token = colon == NULL && strncmp(text, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0;
    bool is_sound =
        is_token ? decode(text + strlen(TOKEN_PREFIX), end, out->secret, sizeof out->secret)
                 : decode(text, colon != NULL ? colon : end, out->username, sizeof out->username) &&
                       (colon == NULL || decode(colon + 1, end, out->secret, sizeof out->secret));
    return is_sound ? HR_OK
                    : refuse(err, "needs credentials of 1 to 255 bytes, with % written as %25");
}

/* Moves `*text` past the host and port. */
static enum hr_status parse_address(const char **text, struct client_config *out,
                                    struct hr_error *err)
{
    const char *host = *text;
    size_t host_size = strspn(host, LETTERS DIGITS ".-_");
    size_t brackets = host[0] == '[';
    if (brackets > 0) {
        size_t inside = strspn(host + 1, LETTERS DIGITS ":.%");
        host_size = inside > 0 && host[1 + inside] == ']' ? inside + 2 : 0;
    }
    if (host_size == 0 || host_size > HOST_BYTES_MAX)
        return refuse(err, "has no valid host");

    const char *rest = host + host_size;
    uint64_t port = DEFAULT_PORT;
    if (*rest == ':') {
        struct bytes digits = {(const uint8_t *)rest + 1, strspn(rest + 1, DIGITS)};
        if (!units_parse_count(digits, &port) || port == 0 || port > UINT16_MAX)
            return refuse(err, "has no valid port");
        rest += 1 + digits.size;
    }
    (void)snprintf(out->host, sizeof out->host, "%.*s", (int)(host_size - 2 * brackets),
                   host + brackets);
    (void)snprintf(out->address, sizeof out->address, "%.*s:%u", (int)host_size, host,
                   (uint16_t)port);
    *text = rest + (*rest == '/');
    return HR_OK;
}

enum key_type { KEY_FLAG, KEY_DURATION, KEY_RETRIES, KEY_TEXT, KEY_IGNORED };

#define FIELD(name) offsetof(struct client_config, name), sizeof((struct client_config *)0)->name

static const struct key {
    const char *name;
    enum key_type type;
    size_t offset, size;
} keys[] = {
    {"tls", KEY_FLAG, FIELD(tls)},
    {"tls_validate_certificate", KEY_FLAG, FIELD(tls_verifies)},
    {"tls_ca_file", KEY_TEXT, FIELD(tls_ca_file)},
    {"tls_domain", KEY_TEXT, FIELD(tls_name)},
    {"connect_timeout", KEY_DURATION, FIELD(connect_timeout_us)},
    {"request_timeout", KEY_DURATION, FIELD(request_timeout_us)},
    {"heartbeat_interval", KEY_DURATION, FIELD(heartbeat_interval_us)},
    {"reconnection_interval", KEY_DURATION, FIELD(reconnect_interval_us)},
    {"reconnection_retries", KEY_RETRIES, FIELD(reconnect_retries)},
    {"nodelay", KEY_IGNORED, 0, 0},
    {"reestablish_after", KEY_IGNORED, 0, 0},
};

/* What the value should be, or NULL if it is that. */
static const char *set_key(const struct key *key, const char *text, const char *end, void *field)
{
    struct bytes value = {(const uint8_t *)text, (size_t)(end - text)};
    switch (key->type) {
    case KEY_FLAG:
        return units_parse_bool(value, field) ? NULL : "true or false";
    case KEY_DURATION:
        return units_parse_duration(value, field) && *(uint64_t *)field > 0
                   ? NULL
                   : "a duration above zero, such as 5s";
    case KEY_RETRIES:
        return (value.size == strlen("unlimited") &&
                strncasecmp(text, "unlimited", value.size) == 0) ||
                       units_parse_count(value, field)
                   ? NULL
                   : "a number, or unlimited";
    case KEY_TEXT:
        return decode(text, end, field, key->size) ? NULL : "a name, with % written as %25";
    default:
        return NULL;
    }
}

static enum hr_status parse_key(const char *text, const char *end, struct client_config *out,
                                struct hr_error *err)
{
    for (const struct key *key = keys; key < keys + ARRAY_LENGTH(keys); key++) {
        size_t size = strlen(key->name);
        if (strncmp(text, key->name, size) != 0 || text[size] != '=')
            continue;
        const char *wanted = set_key(key, text + size + 1, end, (char *)out + key->offset);
        return wanted == NULL ? HR_OK
                              : error_set(err, HR_INVALID_ARGUMENT, "the URL's %s must be %s",
                                          key->name, wanted);
    }
    error_format(err, HR_INVALID_ARGUMENT, "the URL has an unknown option; the known ones are");
    for (size_t i = 0; err != NULL && i < ARRAY_LENGTH(keys); i++) {
        size_t size = strlen(err->message);
        (void)snprintf(err->message + size, sizeof err->message - size, " %s=", keys[i].name);
    }
    return HR_INVALID_ARGUMENT;
}

static enum hr_status parse_query(const char *text, struct client_config *out, struct hr_error *err)
{
    if (*text != '?')
        return *text == '\0' ? HR_OK : refuse(err, "goes on after its host and port");
    bool names_tls = strstr(text, "?tls=") != NULL || strstr(text, "&tls=") != NULL;
    enum hr_status status = HR_OK;
    while (status == HR_OK && *text != '\0') {
        const char *end = strchrnul(++text, '&');
        status = parse_key(text, end, out, err);
        text = end;
    }
    /* Whoever names an authority believes that the password travels under TLS. */
    if (!names_tls)
        out->tls = out->tls_ca_file[0] != '\0' || out->tls_name[0] != '\0';
    return status;
}

enum hr_status url_parse(const char *text, struct client_config *config, struct hr_error *err)
{
    text = skip_scheme(text);
    if (text == NULL)
        return refuse(err, "does not start with iggy:// or iggy+tcp://");
    /* The last one, so that a password's unescaped @, / or ? cannot pass for part of the host. */
    const char *at = strrchr(text, '@');
    enum hr_status status = at != NULL ? parse_login(text, at, &config->credentials, err) : HR_OK;
    text = at != NULL ? at + 1 : text;
    if (status == HR_OK)
        status = parse_address(&text, config, err);
    return status == HR_OK ? parse_query(text, config, err) : status;
}
