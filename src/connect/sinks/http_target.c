#include "connect/sinks/http_target.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <headrace/version.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "connect/sinks/secret_mask.h"

enum { REPLY_BYTES_MAX = 1024 * 1024, REPLY_BYTES_KEPT = 256, REPLY_BYTES_SHOWN = 200 };
enum { RETRY_AFTER_SECONDS_MAX = 300 };
#define STOP_GRACE_US SECOND_US

struct http_target {
    struct connector *connector;
    const struct settings_list *own_headers;
    CURL *curl;
    char origin[300]; /* what errors call it */
    struct secret_mask mask;
    uint64_t give_up_us; /* 0 until a stop is seen */

    struct curl_slist *headers; /* of the next request */
    bool lacks_header;          /* for want of memory */

    char failure[CURL_ERROR_SIZE];
    uint8_t reply[REPLY_BYTES_KEPT];
    size_t reply_size; /* of all that has come */
};

/* The config */

/* NULL if the URL has none. The caller gives it to curl_free(). */
static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    return curl_url_get(url, part, &text, flags) == CURLUE_OK ? text : NULL;
}

static struct bytes bytes_or_empty(const char *text)
{
    return bytes_of_text(text != NULL ? text : "");
}

enum hr_status http_check_url(const char *url, struct hr_error *err)
{
    if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
        strncasecmp(url, "https://", strlen("https://")) != 0)
        return error_set(err, HR_INVALID_ARGUMENT, "it must begin with http:// or https://");
    CURLU *parsed = curl_url();
    if (parsed == NULL)
        return error_no_memory(err);
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    if (code != CURLUE_OK)
        return error_set(err, HR_INVALID_ARGUMENT, "not a URL: %s", curl_url_strerror(code));
    return HR_OK;
}

static bool is_named(struct bytes name, const char *expected)
{
    return name.size == strlen(expected) &&
           strncasecmp((const char *)name.data, expected, name.size) == 0;
}

enum hr_status http_check_header(const char *pair, struct hr_error *err)
{
    struct bytes value = bytes_of_text(pair);
    struct bytes name = text_cut(&value, '=');
    bool is_token = name.size > 0;
    for (size_t i = 0; i < name.size; i++)
        is_token &= isalnum(name.data[i]) || strchr("!#$%&'*+-.^_`|~", name.data[i]) != NULL;
    if (!is_token) /* it is not shown, as it may be a whole header with its value */
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a header's name has only letters, digits and marks such as -");
    if (is_named(name, "Content-Length") || is_named(name, "Transfer-Encoding"))
        return error_set(err, HR_INVALID_ARGUMENT, "%.*s follows from the body, and cannot be set",
                         BYTES_TEXT(name));
    for (size_t i = 0; i < value.size; i++) {
        if (iscntrl(value.data[i]) && value.data[i] != '\t')
            return error_set(err, HR_INVALID_ARGUMENT,
                             "the value of %.*s has a line break or another control character",
                             BYTES_TEXT(name));
    }
    return HR_OK;
}

/* Adds it whole, and then what lies between the separators. */
static void mask_with_parts(struct secret_mask *mask, struct bytes secret, char separator)
{
    secret_mask_add(mask, secret);
    while (secret.size > 0) {
        struct bytes part = text_cut(&secret, separator);
        const uint8_t *equals = memchr(part.data, '=', part.size);
        size_t skipped = equals != NULL ? (size_t)(equals + 1 - part.data) : 0;
        secret_mask_add(mask, (struct bytes){part.data + skipped, part.size - skipped});
    }
}

static void mask_basic_login(struct secret_mask *mask, CURLU *url)
{
    char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    char login[1024];
    char encoded[BASE64_CAPACITY(sizeof login)];
    (void)snprintf(login, sizeof login, "%.*s:%.*s", BYTES_TEXT(bytes_or_empty(user)),
                   BYTES_TEXT(bytes_or_empty(password)));
    base64_encode(bytes_of_text(login), BASE64_STANDARD, encoded);
    if (user != NULL)
        secret_mask_add(mask, bytes_of_text(encoded));
    curl_free(user);
    curl_free(password);
}

/* False if memory ran out. */
static bool learn_secrets(struct http_target *target, const char *text)
{
    static const CURLUPart secret_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_PATH,
                                             CURLUPART_QUERY};
    CURLU *url = curl_url();
    bool is_parsed = url != NULL && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    for (size_t i = 0; is_parsed && i < 2 * ARRAY_LENGTH(secret_parts); i++) {
        char *part = url_part(url, secret_parts[i / 2], i % 2 == 0 ? 0 : CURLU_URLDECODE);
        mask_with_parts(&target->mask, bytes_or_empty(part), '&');
        curl_free(part);
    }
    if (is_parsed) {
        mask_basic_login(&target->mask, url);
        char *host = url_part(url, CURLUPART_HOST, 0);
        char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
        (void)snprintf(target->origin, sizeof target->origin, "%.*s:%.*s",
                       BYTES_TEXT(bytes_or_empty(host)), BYTES_TEXT(bytes_or_empty(port)));
        curl_free(host);
        curl_free(port);
    }
    curl_url_cleanup(url);
    for (size_t i = 0; i < target->own_headers->count; i++) {
        struct bytes value = bytes_of_text(target->own_headers->items[i]);
        if (!is_named(text_cut(&value, '='), "Content-Type"))
            mask_with_parts(&target->mask, value, ' ');
    }
    return is_parsed && !target->mask.secrets.failed;
}

/* Transfers */

static size_t keep_reply(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct http_target *target = context;
    if (target->reply_size < sizeof target->reply)
        memcpy(target->reply + target->reply_size, data,
               MIN(size, sizeof target->reply - target->reply_size));
    target->reply_size += size;
    return target->reply_size <= REPLY_BYTES_MAX ? size : 0;
}

/* libcurl asks at least once a second. */
static int should_give_up(void *context, curl_off_t to_read, curl_off_t read, curl_off_t to_write,
                          curl_off_t written)
{
    (void)to_read, (void)read, (void)to_write, (void)written;
    struct http_target *target = context;
    if (!connector_is_stopping(target->connector))
        return false;
    if (target->give_up_us == 0)
        target->give_up_us = clock_steady_us() + STOP_GRACE_US;
    return clock_steady_us() >= target->give_up_us;
}

static bool configure(struct http_target *target, const struct http_target_config *config)
{
    CURL *curl = target->curl;
    long timeout_ms = (long)(config->timeout_us / MILLISECOND_US);
    /* Redirects stay off, so the scheme that was checked is the only one. */
    return curl_easy_setopt(curl, CURLOPT_URL, config->url) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, config->method) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_USERAGENT, "headrace/" HR_VERSION) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, target->failure) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_WRITEDATA, target) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_give_up) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_XFERINFODATA, target) == CURLE_OK &&
           curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) == CURLE_OK &&
           (config->ca_file == NULL ||
            (curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file) == CURLE_OK &&
             curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) == CURLE_OK));
}

/* 0 if none has come. */
static long status_code(const struct http_target *target)
{
    long code = 0;
    (void)curl_easy_getinfo(target->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static enum hr_status perform(struct http_target *target, struct hr_error *err)
{
    target->reply_size = 0;
    target->failure[0] = '\0';
    CURLcode code = curl_easy_perform(target->curl);
    /* A status counts, whatever became of the reply's body or of the rest of ours. */
    if (code == CURLE_OK || status_code(target) >= 200)
        return HR_OK;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, HR_CANCELLED, "stopped while waiting for %s", target->origin);
    enum hr_status status = code == CURLE_OPERATION_TIMEDOUT   ? HR_TIMEOUT
                            : code == CURLE_SSL_CACERT_BADFILE ? HR_INVALID_ARGUMENT
                                                               : HR_DISCONNECTED;
    /* The details of a proxy that is misspelled would have its password. */
    bool has_details = target->failure[0] != '\0' && code != CURLE_COULDNT_RESOLVE_PROXY;
    struct bytes cause = bytes_of_text(has_details ? target->failure : curl_easy_strerror(code));
    uint8_t masked[CURL_ERROR_SIZE];
    cause.size = MIN(cause.size, sizeof masked);
    secret_mask_apply(&target->mask, cause, masked);
    return error_set(err, status, "%s: %.*s", target->origin, (int)cause.size, (char *)masked);
}

static void start_libcurl(void)
{
    (void)curl_global_init(CURL_GLOBAL_DEFAULT); /* curl_easy_init() fails if this has */
}

enum hr_status http_target_open(struct connector *connector,
                                const struct http_target_config *config, struct http_target **out,
                                struct hr_error *err)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT; /* before 7.84 it takes no lock itself */
    (void)pthread_once(&started, start_libcurl);
    if (config->ca_file != NULL && access(config->ca_file, R_OK) != 0) {
        error_system(err, errno, "cannot read the ca_file %s", config->ca_file);
        return err->status = HR_INVALID_ARGUMENT;
    }
    struct http_target *target = malloc(sizeof *target);
    if (target == NULL)
        return error_no_memory(err);
    *target = (struct http_target){connector, config->headers, .curl = curl_easy_init()};
    enum hr_status status = HR_OK;
    if (target->curl == NULL || !learn_secrets(target, config->url) || !configure(target, config))
        status = error_set(err, HR_NO_MEMORY, "cannot set libcurl up");
    if (status == HR_OK && connector_is_checking(connector)) {
        (void)curl_easy_setopt(target->curl, CURLOPT_CONNECT_ONLY, 1L);
        status = perform(target, err);
    }
    if (status == HR_OK)
        *out = target;
    else
        http_target_close(target);
    return status;
}

void http_target_close(struct http_target *target)
{
    curl_easy_cleanup(target->curl);
    curl_slist_free_all(target->headers);
    secret_mask_free(&target->mask);
    free(target);
}

/* Requests */

static void append_line(struct http_target *target, const char *line)
{
    struct curl_slist *longer = curl_slist_append(target->headers, line);
    target->headers = longer != NULL ? longer : target->headers;
    target->lacks_header |= longer == NULL;
}

/* libcurl drops a header that has nothing after its colon, and sends "NAME;" as an empty one. */
static void append_header(struct http_target *target, struct bytes name, struct bytes value)
{
    char *line = NULL;
    value = text_trim(value);
    int length = asprintf(&line, "%.*s%s%.*s", BYTES_TEXT(name), value.size > 0 ? ": " : ";",
                          BYTES_TEXT(value));
    target->lacks_header |= length < 0;
    if (length >= 0) {
        append_line(target, line);
        free(line);
    }
}

void http_target_add_header(struct http_target *target, const char *name, const char *format, ...)
{
    for (size_t i = 0; i < target->own_headers->count; i++) {
        struct bytes pair = bytes_of_text(target->own_headers->items[i]);
        if (is_named(text_cut(&pair, '='), name))
            return;
    }
    char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    target->lacks_header |= length < 0;
    if (length >= 0) {
        append_header(target, bytes_of_text(name), bytes_of_text(value));
        free(value);
    }
}

/* 431 is among them because the message's key is a header. */
static bool blames_the_message(long code)
{
    return code == 400 || code == 413 || code == 415 || code == 422 || code == 431;
}

static enum hr_status judge_reply(struct http_target *target, struct hr_error *err)
{
    long code = status_code(target);
    if (code >= 200 && code < 300)
        return HR_OK;
    uint8_t masked[REPLY_BYTES_KEPT];
    size_t kept = MIN(target->reply_size, sizeof masked);
    secret_mask_apply(&target->mask, (struct bytes){target->reply, kept}, masked);
    while (kept > 0 && isspace(masked[kept - 1]))
        kept--;
    char shown[REPLY_BYTES_SHOWN];
    text_escape(shown, sizeof shown, (struct bytes){masked, kept});
    /* Not HR_DENIED for a 401 or 403, which would end a connector that has just started. */
    return error_set(err, blames_the_message(code) ? HR_INVALID_RECORD : HR_SERVER_ERROR,
                     "%s answered %ld%s%s%s", target->origin, code,
                     code / 100 == 3 ? " (redirects are not followed)" : "", kept > 0 ? ": " : "",
                     shown);
}

static void wait_as_asked(struct http_target *target, const struct hr_error *failure)
{
    curl_off_t seconds = 0;
    (void)curl_easy_getinfo(target->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds <= 0)
        return;
    connector_report(target->connector, "Retry-After", failure);
    (void)connector_pause(target->connector,
                          (uint64_t)MIN(seconds, RETRY_AFTER_SECONDS_MAX) * SECOND_US);
}

enum hr_status http_target_send(struct http_target *target, struct bytes body, struct hr_error *err)
{
    for (size_t i = 0; i < target->own_headers->count; i++) {
        struct bytes value = bytes_of_text(target->own_headers->items[i]);
        struct bytes name = text_cut(&value, '=');
        append_header(target, name, value);
    }
    /* Or a large body would wait a second for a "100 Continue" that may never come. */
    append_line(target, "Expect:");
    CURL *curl = target->curl;
    (void)curl_easy_setopt(curl, CURLOPT_HTTPHEADER, target->headers);
    (void)curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    (void)curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.size > 0 ? (const char *)body.data : "");
    enum hr_status status = target->lacks_header ? error_no_memory(err) : perform(target, err);
    curl_slist_free_all(target->headers);
    target->headers = NULL;
    if (status != HR_OK)
        return status;
    status = judge_reply(target, err);
    if (status == HR_SERVER_ERROR)
        wait_as_asked(target, err);
    return status;
}
