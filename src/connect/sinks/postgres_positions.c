#include "connect/sinks/postgres_positions.h"

#include <headrace/checkpoints.h>
#include <inttypes.h>

#include "base/random.h"
#include "base/units.h"
#include "connect/sinks/postgres_table.h"

#define TABLE_NAME "headrace_positions"

static const char columns[] = " (connector text, server_id numeric(20), stream text, topic text,"
                              " partition bigint, owner numeric(20) NOT NULL,"
                              " identity numeric(20) NOT NULL, next_offset numeric(20) NOT NULL,"
                              " appended_us numeric(20) NOT NULL DEFAULT 0,"
                              " PRIMARY KEY (connector, server_id, stream, topic, partition))";

/* In both, $1 to $5 are the key and $6 is the owner. */
static const char take[] =
    " AS p (connector, server_id, stream, topic, partition, owner, identity, next_offset)"
    " VALUES ($1, $2, $3, $4, $5, $6, 0, 0)"
    " ON CONFLICT (connector, server_id, stream, topic, partition)"
    " DO UPDATE SET owner = $6 WHERE p.owner = $6 OR $7"
    " RETURNING identity, next_offset, appended_us";
static const char move[] =
    " SET identity = $9, next_offset = $10, appended_us = $11"
    " WHERE (connector, server_id, stream, topic, partition) = ($1, $2, $3, $4, $5)"
    " AND owner = $6 AND identity = $7 AND next_offset = $8 RETURNING 1";

enum { KEY_VALUES = 6, VALUES_MAX = 11 };

static enum hr_status run(struct postgres_positions *positions, struct buffer *sql,
                          uint32_t partition, struct postgres_values more, PGresult **out,
                          struct hr_error *err)
{
    const struct connector *connector = positions->link->connector;
    struct connector_topic topic = connector_topic(connector);
    struct postgres_number server_id = postgres_number(positions->server_id);
    struct postgres_number number = postgres_number(partition);
    struct postgres_number owner = postgres_number(positions->owner);
    const char *texts[VALUES_MAX] = {connector_name(connector),
                                     server_id.text,
                                     topic.stream,
                                     topic.topic,
                                     number.text,
                                     owner.text};
    for (size_t i = 0; i < more.count; i++)
        texts[KEY_VALUES + i] = more.texts[i];
    enum hr_status status =
        postgres_run(positions->link, postgres_text(sql),
                     (struct postgres_values){texts, KEY_VALUES + more.count}, out, err);
    if (status != HR_OK)
        error_prefix(err, TABLE_NAME);
    if (status == HR_INVALID_RECORD) /* no message is to blame */
        status = err->status = HR_SERVER_ERROR;
    return status;
}

static enum hr_status fenced(uint32_t partition, struct hr_error *err)
{
    return error_set(err, HR_FENCED,
                     "another instance of this connector has taken over partition %" PRIu32
                     " in " TABLE_NAME,
                     partition);
}

static enum hr_status take_row(struct postgres_positions *positions, uint32_t partition,
                               bool from_anyone, struct sink_position *out, struct hr_error *err)
{
    PGresult *row = NULL;
    enum hr_status status = run(positions, &positions->take_sql, partition,
                                POSTGRES_VALUES(from_anyone ? "true" : "false"), &row, err);
    if (status != HR_OK)
        return status;
    if (PQntuples(row) != 1)
        status = fenced(partition, err);
    else if (!units_parse_count(bytes_of_text(PQgetvalue(row, 0, 0)), &out->identity) ||
             !units_parse_count(bytes_of_text(PQgetvalue(row, 0, 1)), &out->offset) ||
             !units_parse_count(bytes_of_text(PQgetvalue(row, 0, 2)), &out->appended_us))
        status =
            error_set(err, HR_DAMAGED,
                      TABLE_NAME " has a number out of range for partition %" PRIu32, partition);
    PQclear(row);
    return status;
}

static enum hr_status move_row(struct postgres_positions *positions, const struct sink_batch *batch,
                               bool *out_found, struct hr_error *err)
{
    struct postgres_number numbers[] = {
        postgres_number(batch->from.identity), postgres_number(batch->from.offset),
        postgres_number(batch->to.identity), postgres_number(batch->to.offset),
        postgres_number(batch->to.appended_us)};
    PGresult *row = NULL;
    enum hr_status status = run(positions, &positions->move_sql, batch->partition,
                                POSTGRES_VALUES(numbers[0].text, numbers[1].text, numbers[2].text,
                                                numbers[3].text, numbers[4].text),
                                &row, err);
    *out_found = PQntuples(row) == 1;
    PQclear(row);
    return status;
}

/* Runs both statements so that they change nothing, to try the table and our privileges. */
static enum hr_status rehearse(struct postgres_positions *positions, struct hr_error *err)
{
    struct postgres_link *link = positions->link;
    struct sink_position position;
    bool found;
    enum hr_status status = postgres_run(link, "SAVEPOINT trial", POSTGRES_NO_VALUES, NULL, err);
    if (status == HR_OK)
        status = take_row(positions, 0, true, &position, err);
    if (status == HR_OK)
        status = move_row(positions, &(struct sink_batch){0}, &found, err);
    if (status == HR_OK)
        status = postgres_run(link, "ROLLBACK TO trial", POSTGRES_NO_VALUES, NULL, err);
    return status;
}

enum hr_status postgres_positions_open(struct postgres_positions *positions,
                                       struct postgres_link *link, const char *schema,
                                       struct hr_error *err)
{
    positions->link = link;
    random_fill(&positions->owner, sizeof positions->owner);
    struct postgres_table table;
    enum hr_status status = postgres_table_provide(link, schema, TABLE_NAME, columns, &table, err);
    if (status != HR_OK)
        return status;
    postgres_put_sql(&positions->take_sql, "INSERT INTO ");
    postgres_put_table(&positions->take_sql, link, &table);
    postgres_put_sql(&positions->take_sql, take);
    postgres_put_sql(&positions->move_sql, "UPDATE ");
    postgres_put_table(&positions->move_sql, link, &table);
    postgres_put_sql(&positions->move_sql, move);
    postgres_table_free(&table);
    return rehearse(positions, err);
}

static enum hr_status learn_server_id(struct postgres_positions *positions, struct hr_error *err)
{
    const struct connector *connector = positions->link->connector;
    struct connector_topic topic = connector_topic(connector);
    const struct hr_topic_extents_info *extents = NULL;
    enum hr_status status = hr_topic_extents(
        connector_client(connector), hr_topic_by_name(topic.stream, topic.topic), &extents, err);
    if (status == HR_OK)
        positions->server_id = extents->server_id;
    hr_info_free(extents);
    return status;
}

enum hr_status postgres_positions_find(struct postgres_positions *positions, uint32_t partition,
                                       struct sink_position *out, struct hr_error *err)
{
    *out = (struct sink_position){0};
    enum hr_status status = positions->has_taken_over ? HR_OK : learn_server_id(positions, err);
    if (status == HR_OK)
        status = take_row(positions, 0, !positions->has_taken_over, out, err);
    positions->has_taken_over = status == HR_OK || positions->has_taken_over;
    if (status == HR_OK && partition != 0)
        status = take_row(positions, partition, true, out, err);
    if (out->identity != 0 || out->offset != 0)
        out->server_id = positions->server_id;
    return status;
}

enum hr_status postgres_positions_move(struct postgres_positions *positions,
                                       const struct sink_batch *batch, struct hr_error *err)
{
    /* Opening again finds the new server's rows. */
    if (batch->to.server_id != positions->server_id)
        return error_set(err, HR_DISCONNECTED, "another Headrace server has taken the address");
    bool found;
    enum hr_status status = move_row(positions, batch, &found, err);
    return status == HR_OK && !found ? fenced(batch->partition, err) : status;
}

void postgres_positions_free(struct postgres_positions *positions)
{
    buffer_free(&positions->take_sql);
    buffer_free(&positions->move_sql);
}
