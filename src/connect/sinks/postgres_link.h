/* A connection to PostgreSQL, on which no wait outlasts the timeout or, by much, a stop.
 *
 * A statement that is refused for its data gives HR_INVALID_RECORD; for lack of a privilege,
 * HR_DENIED; for what it names, HR_NOT_FOUND. */
#pragma once

#include <libpq-fe.h>

#include "base/buffer.h"
#include "connect/connector.h"

struct postgres_link {
    struct connector *connector;
    uint64_t timeout_us;
    PGconn *connection;
    struct logger_limit notices;
};

/* Whether libpq will read it as it was meant. The error repeats none of it. */
MUST_USE enum hr_status postgres_check_url(const char *url, struct hr_error *err);

/* Takes a link with its first two fields set, which must not move. Close it whatever the result.
 * `password` may be NULL. */
MUST_USE enum hr_status postgres_connect(struct postgres_link *link, const char *url,
                                         const char *password, struct hr_error *err);
void postgres_disconnect(struct postgres_link *link);

/* Texts for $1, $2 and so on, of which any may be NULL. */
struct postgres_values {
    const char *const *texts;
    size_t count;
};

#define POSTGRES_VALUES(...)                                      \
    ((struct postgres_values){(const char *const[]){__VA_ARGS__}, \
                              sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)})
#define POSTGRES_NO_VALUES ((struct postgres_values){0})

struct postgres_number {
    char text[24];
};
struct postgres_number postgres_number(uint64_t value);

/* On success the caller gives `*out` to PQclear(). `out` may be NULL. */
MUST_USE enum hr_status postgres_run(struct postgres_link *link, const char *sql,
                                     struct postgres_values values, PGresult **out,
                                     struct hr_error *err);

/* `sql` is a COPY FROM STDIN. */
MUST_USE enum hr_status postgres_copy(struct postgres_link *link, const char *sql,
                                      struct bytes rows, struct hr_error *err);

/* Of a transaction whose commit waits for the disk. Whatever the result, postgres_end() follows. */
MUST_USE enum hr_status postgres_begin(struct postgres_link *link, struct hr_error *err);

/* Commits if `status` is HR_OK, and rolls back if it is HR_INVALID_RECORD. It returns `status`
 * unless that fails. After any other status the link is good only for closing. */
MUST_USE enum hr_status postgres_end(struct postgres_link *link, enum hr_status status,
                                     struct hr_error *err);

/* Statements are built in a buffer: from our own words, and from names, which only this quotes. */
void postgres_put_sql(struct buffer *sql, const char *words);
void postgres_put_name(struct buffer *sql, const struct postgres_link *link, const char *name);

/* The buffer as a text, which lasts until it changes; NULL if memory ran out. As `sql` above, that
 * gives HR_NO_MEMORY. */
const char *postgres_text(struct buffer *buffer);
