#include "connect/sinks/postgres_link.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { STOP_CHECK_MS = 100, COPY_CHUNK_BYTES = 256 * 1024 };

/* How long a stop waits for an answer; and how much longer than the database we wait otherwise, so
 * that its own error comes first. */
#define GRACE_US (2 * SECOND_US)

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Errors */

static enum hr_status status_of_state(const char *state)
{
    /* A row met twice, a bad value, a constraint, a view's condition, and limits such as those on
     * an index's entry and on the depth of JSON. */
    static const char *const of_data[] = {"21", "22", "23", "44", "54000", "54001"};
    for (size_t i = 0; i < ARRAY_LENGTH(of_data); i++) {
        if (starts_with(state, of_data[i]))
            return HR_INVALID_RECORD;
    }
    if (starts_with(state, "42501"))
        return HR_DENIED;
    if (starts_with(state, "42") || starts_with(state, "3F") || starts_with(state, "0A"))
        return HR_NOT_FOUND;
    return HR_SERVER_ERROR;
}

/* libpq's message has a line for each host that it tried, between hints and source locations. */
static enum hr_status link_failed(const struct postgres_link *link, enum hr_status status,
                                  struct hr_error *err)
{
    char lines[sizeof err->message] = "";
    size_t used = 0;
    for (struct bytes rest = bytes_of_text(PQerrorMessage(link->connection));
         rest.size > 0 && used < sizeof lines;) {
        struct bytes line = text_cut(&rest, '\n');
        if (line.size > 0 && line.data[0] != '\t' &&
            !starts_with((const char *)line.data, "LOCATION:"))
            used += (size_t)snprintf(lines + used, sizeof lines - used, "%s%.*s",
                                     used > 0 ? "; " : "", BYTES_TEXT(line));
    }
    return error_set(err, status, "PostgreSQL: %s", lines);
}

/* The error's detail is left out, as it repeats whole rows. */
static enum hr_status statement_failed(const struct postgres_link *link, const PGresult *result,
                                       struct hr_error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (state == NULL || message == NULL)
        return link_failed(link, HR_DISCONNECTED, err);
    char shown[400];
    text_escape(shown, sizeof shown, bytes_of_text(message));
    return error_set(err, status_of_state(state), "PostgreSQL: %s (SQLSTATE %s)", shown, state);
}

static void log_notice(void *context, const PGresult *notice)
{
    struct postgres_link *link = context;
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    bool is_warning = severity != NULL && strcmp(severity, "WARNING") == 0;
    if (message != NULL && logger_limit_allows(&link->notices))
        connector_log(link->connector, is_warning ? LOGGER_WARN : LOGGER_INFO, "PostgreSQL: %s",
                      message);
}

/* Waiting */

static uint64_t new_deadline(const struct postgres_link *link)
{
    return clock_steady_us() + link->timeout_us + GRACE_US;
}

/* A stop brings the deadline forward. */
static enum hr_status wait_for(const struct postgres_link *link, short events,
                               uint64_t *deadline_us, struct hr_error *err)
{
    struct pollfd socket = {PQsocket(link->connection), events, 0};
    if (socket.fd < 0)
        return link_failed(link, HR_DISCONNECTED, err);
    do {
        uint64_t now_us = clock_steady_us();
        bool is_stopping = connector_is_stopping(link->connector);
        if (is_stopping)
            *deadline_us = MIN(*deadline_us, now_us + GRACE_US);
        if (now_us >= *deadline_us && is_stopping)
            return error_set(err, HR_CANCELLED, "stopped while waiting for PostgreSQL");
        if (now_us >= *deadline_us)
            return error_set(err, HR_TIMEOUT, "PostgreSQL did not answer within %s",
                             units_format_duration(link->timeout_us).text);
    } while (poll(&socket, 1, STOP_CHECK_MS) <= 0);
    return HR_OK;
}

/* Reads meanwhile, or a database that has notices to send would stop reading too. */
static enum hr_status flush(struct postgres_link *link, uint64_t *deadline_us, struct hr_error *err)
{
    for (int left; (left = PQflush(link->connection)) != 0;) {
        if (left < 0 || PQconsumeInput(link->connection) == 0)
            return link_failed(link, HR_DISCONNECTED, err);
        enum hr_status status = wait_for(link, POLLIN | POLLOUT, deadline_us, err);
        if (status != HR_OK)
            return status;
    }
    return HR_OK;
}

/* Gives NULL after the statement's last. */
static enum hr_status next_result(struct postgres_link *link, uint64_t *deadline_us, PGresult **out,
                                  struct hr_error *err)
{
    enum hr_status status = flush(link, deadline_us, err);
    while (status == HR_OK && PQisBusy(link->connection)) {
        status = wait_for(link, POLLIN, deadline_us, err);
        if (status == HR_OK && PQconsumeInput(link->connection) == 0)
            status = link_failed(link, HR_DISCONNECTED, err);
    }
    *out = status == HR_OK ? PQgetResult(link->connection) : NULL;
    return status;
}

/* Connecting */

enum hr_status postgres_check_url(const char *url, struct hr_error *err)
{
    /* libpq would take the rest of such a password for a host or a port, and show it in errors. */
    if (starts_with(url, "postgres://") || starts_with(url, "postgresql://")) {
        const char *authority = strstr(url, "//") + 2;
        const char *last_at = strrchr(authority, '@');
        if (last_at != NULL && authority + strcspn(authority, "@/?") != last_at)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "write @, / and ? in a name or password as %%40, %%2F and %%3F, or "
                             "use the key `password`");
    }
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (options == NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "libpq cannot read it; expected postgres://USER@HOST:PORT/DATABASE, or "
                         "KEYWORD=VALUE pairs");
    PQconninfoFree(options);
    return HR_OK;
}

/* libpq gives the SQLSTATE of a refused login only within its verbose message. */
static enum hr_status connect_failed(const struct postgres_link *link, struct hr_error *err)
{
    const char *message = PQerrorMessage(link->connection);
    if (PQconnectionNeedsPassword(link->connection) || strstr(message, " 28P01: ") != NULL ||
        strstr(message, " 28000: ") != NULL)
        return link_failed(link, HR_BAD_CREDENTIALS, err);
    if (strstr(message, " 42501: ") != NULL)
        return link_failed(link, HR_DENIED, err);
    bool lacks_database = strstr(message, " 3D000: ") != NULL;
    return link_failed(link, lacks_database ? HR_INVALID_ARGUMENT : HR_NOT_CONNECTED, err);
}

enum hr_status postgres_connect(struct postgres_link *link, const char *url, const char *password,
                                struct hr_error *err)
{
    /* The URL overrides what comes before it, and is overridden by what follows. */
    const char *const keys[] = {"application_name", "dbname", "password", "client_encoding", NULL};
    const char *const values[] = {"headrace-connect", url, password, "UTF8", NULL};
    link->connection = PQconnectStartParams(keys, values, true);
    if (link->connection == NULL)
        return error_no_memory(err);
    PQsetNoticeReceiver(link->connection, log_notice, link);
    PQsetErrorVerbosity(link->connection, PQERRORS_VERBOSE);
    uint64_t deadline_us = clock_steady_us() + link->timeout_us;
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(link->connection)) {
        if (step == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD)
            return connect_failed(link, err);
        enum hr_status status =
            wait_for(link, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, &deadline_us, err);
        if (status != HR_OK)
            return status;
    }
    PQsetErrorVerbosity(link->connection, PQERRORS_TERSE);
    if (PQsetnonblocking(link->connection, true) != 0)
        return link_failed(link, HR_DISCONNECTED, err);
    return HR_OK;
}

void postgres_disconnect(struct postgres_link *link)
{
    PQfinish(link->connection);
    link->connection = NULL;
}

/* Statements */

struct postgres_number postgres_number(uint64_t value)
{
    struct postgres_number number;
    (void)snprintf(number.text, sizeof number.text, "%" PRIu64, value);
    return number;
}

static enum hr_status send_rows(struct postgres_link *link, struct bytes rest,
                                uint64_t *deadline_us, struct hr_error *err)
{
    while (rest.size > 0) {
        size_t length = MIN(rest.size, (size_t)COPY_CHUNK_BYTES);
        if (PQputCopyData(link->connection, (const char *)rest.data, (int)length) != 1)
            return link_failed(link, HR_DISCONNECTED, err);
        rest = (struct bytes){rest.data + length, rest.size - length};
        enum hr_status status = flush(link, deadline_us, err);
        if (status != HR_OK)
            return status;
    }
    return PQputCopyEnd(link->connection, NULL) == 1 ? HR_OK
                                                     : link_failed(link, HR_DISCONNECTED, err);
}

static enum hr_status execute(struct postgres_link *link, const char *sql,
                              struct postgres_values values, struct bytes rows, PGresult **out,
                              struct hr_error *err)
{
    if (sql == NULL)
        return error_no_memory(err);
    if (!PQsendQueryParams(link->connection, sql, (int)values.count, NULL, values.texts, NULL, NULL,
                           0))
        return link_failed(link, HR_DISCONNECTED, err);
    uint64_t deadline_us = new_deadline(link);
    PGresult *result = NULL;
    enum hr_status status = next_result(link, &deadline_us, &result, err);
    if (status == HR_OK && PQresultStatus(result) == PGRES_COPY_IN) {
        PQclear(result);
        result = NULL;
        status = send_rows(link, rows, &deadline_us, err);
        if (status == HR_OK)
            status = next_result(link, &deadline_us, &result, err);
    }
    /* An error may yet follow the result, and the link is ready only after the last. */
    for (PGresult *later; status == HR_OK;) {
        status = next_result(link, &deadline_us, &later, err);
        if (later == NULL)
            break;
        PQclear(result);
        result = later;
    }
    ExecStatusType kind = PQresultStatus(result);
    if (status == HR_OK && kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK)
        status = statement_failed(link, result, err);
    if (status == HR_OK && out != NULL)
        *out = result;
    else
        PQclear(result);
    return status;
}

enum hr_status postgres_run(struct postgres_link *link, const char *sql,
                            struct postgres_values values, PGresult **out, struct hr_error *err)
{
    return execute(link, sql, values, (struct bytes){0}, out, err);
}

enum hr_status postgres_copy(struct postgres_link *link, const char *sql, struct bytes rows,
                             struct hr_error *err)
{
    return execute(link, sql, POSTGRES_NO_VALUES, rows, NULL, err);
}

enum hr_status postgres_begin(struct postgres_link *link, struct hr_error *err)
{
    /* These last for the transaction, as a pooler may give the next to another session. All but
     * the first keep a connector that has vanished from holding its position's lock. */
    static const char settings[] = "SELECT CASE current_setting('synchronous_commit') WHEN 'off'"
                                   "    THEN set_config('synchronous_commit', 'on', true) END,"
                                   "  set_config('statement_timeout', $1, true),"
                                   "  set_config('idle_in_transaction_session_timeout', $1, true),"
                                   "  set_config('tcp_keepalives_idle', '15', true),"
                                   "  set_config('tcp_keepalives_interval', '5', true),"
                                   "  set_config('tcp_keepalives_count', '3', true)";
    struct postgres_number timeout_ms = postgres_number(link->timeout_us / MILLISECOND_US);
    enum hr_status status =
        postgres_run(link, "BEGIN ISOLATION LEVEL READ COMMITTED", POSTGRES_NO_VALUES, NULL, err);
    if (status == HR_OK)
        status = postgres_run(link, settings, POSTGRES_VALUES(timeout_ms.text), NULL, err);
    return status;
}

enum hr_status postgres_end(struct postgres_link *link, enum hr_status status, struct hr_error *err)
{
    if (status == HR_OK)
        return postgres_run(link, "COMMIT", POSTGRES_NO_VALUES, NULL, err);
    /* After any other failure the link is closed, which rolls back without a wait. */
    if (status != HR_INVALID_RECORD)
        return status;
    enum hr_status undone = postgres_run(link, "ROLLBACK", POSTGRES_NO_VALUES, NULL, err);
    return undone == HR_OK ? status : undone;
}

void postgres_put_sql(struct buffer *sql, const char *words)
{
    buffer_put(sql, words, strlen(words));
}

void postgres_put_name(struct buffer *sql, const struct postgres_link *link, const char *name)
{
    char *quoted = PQescapeIdentifier(link->connection, name, strlen(name));
    if (quoted != NULL)
        postgres_put_sql(sql, quoted);
    else
        sql->failed = true;
    PQfreemem(quoted);
}

const char *postgres_text(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 1))
        return NULL;
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}
