#include "catalog/database.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/clock.h"
#include "catalog/apply.h"
#include "catalog/vfs.h"

enum { FORMAT_VERSION = 1, APPLICATION_ID = 0x48524345 /* "HRCE" */ };

enum { HEADER_BYTES = 100, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 };

enum statement { BEGIN, COMMIT, ROLLBACK, REMOVE, INSERT, SET_SUM, STATEMENT_COUNT };

static const char *const statement_texts[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [ROLLBACK] = "ROLLBACK",
    [REMOVE] =
        "DELETE FROM entries WHERE kind = ? AND a = ? AND b = ? AND c = ? RETURNING checksum",
    [INSERT] = "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)",
    [SET_SUM] = "INSERT OR REPLACE INTO entries VALUES (0, 0, 0, 0, x'', ?)",
};

/* A short write-ahead log is soon reused, and then needs no new space on a full disk. */
static const char settings[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024;"
                               "PRAGMA wal_autocheckpoint = 256; PRAGMA secure_delete = FAST;";

static const char schema[] =
    "BEGIN; PRAGMA application_id = 0x48524345; PRAGMA user_version = 1;"
    "CREATE TABLE entries (kind INTEGER, a INTEGER, b INTEGER, c INTEGER, body BLOB NOT NULL,"
    " checksum INTEGER NOT NULL, PRIMARY KEY (kind, a, b, c)) WITHOUT ROWID; COMMIT;";

struct database {
    struct vfs vfs;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    /* Of all rows' checksums, kept as the row of kind 0. SQLite has no checksums of its own, and a
     * partition whose row had silently gone would have its files removed as leftovers. */
    uint64_t sum;
};

static enum hr_status checked(struct database *database, int result, struct hr_error *err)
{
    bool is_full = database->vfs.failure.status == HR_DISK_FULL && !database->vfs.sync_failed;
    switch (result & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return HR_OK;
    case SQLITE_NOMEM:
        return error_no_memory(err);
    case SQLITE_IOERR:
    case SQLITE_FULL:
    case SQLITE_CANTOPEN:
        if (database->vfs.failure.status == HR_OK)
            return error_set(err, HR_IO, DATABASE_PATH ": %s", sqlite3_errstr(result));
        return error_set(err, is_full ? HR_DISK_FULL : HR_IO, "%s", database->vfs.failure.message);
    default:
        return error_set(err, HR_DAMAGED, DATABASE_PATH " is damaged: %s",
                         sqlite3_errmsg(database->db));
    }
}

static enum hr_status execute(struct database *database, const char *sql, struct hr_error *err)
{
    return checked(database, sqlite3_exec(database->db, sql, NULL, NULL, NULL), err);
}

static enum hr_status query_number(struct database *database, const char *sql, int64_t *out,
                                   struct hr_error *err)
{
    sqlite3_stmt *query = NULL;
    int result = sqlite3_prepare_v2(database->db, sql, -1, &query, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_step(query);
    *out = result == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    enum hr_status status = checked(database, result, err);
    sqlite3_finalize(query);
    return status;
}

static enum hr_status refuse_newer(int64_t version, struct hr_error *err)
{
    return error_set(err, HR_UNSUPPORTED,
                     DATABASE_PATH " has format %" PRId64 ", and this release knows format %d",
                     version, FORMAT_VERSION);
}

static enum hr_status check_format(struct database *database, bool *is_new, struct hr_error *err)
{
    int64_t application = 0;
    int64_t version = 0;
    int64_t tables = 0;
    enum hr_status status = query_number(database, "PRAGMA application_id", &application, err);
    if (status == HR_OK)
        status = query_number(database, "PRAGMA user_version", &version, err);
    if (status == HR_OK)
        status = query_number(database, "SELECT count(*) FROM sqlite_master", &tables, err);
    *is_new = application == 0 && version == 0 && tables == 0;
    if (status != HR_OK || *is_new)
        return status;
    if (application != APPLICATION_ID)
        return error_set(err, HR_DAMAGED, DATABASE_PATH " is not a Headrace catalog");
    if (version < FORMAT_VERSION)
        return error_set(err, HR_DAMAGED, DATABASE_PATH " is damaged in its format's number");
    return version > FORMAT_VERSION ? refuse_newer(version, err) : HR_OK;
}

/* Looks at SQLite's header, as merely opening the database would leave a log file beside it. */
static enum hr_status check_header(struct disk *disk, struct hr_error *err)
{
    struct buffer header = {0};
    int64_t version = 0;
    if (disk_read_file(disk, DATABASE_PATH, HEADER_BYTES, &header, NULL) == HR_OK &&
        header.size == HEADER_BYTES &&
        load_be(header.data + APPLICATION_ID_AT, 4) == APPLICATION_ID)
        version = load_be(header.data + USER_VERSION_AT, 4);
    buffer_free(&header);
    return version > FORMAT_VERSION ? refuse_newer(version, err) : HR_OK;
}

static enum hr_status open_connection(struct database *database, struct hr_error *err)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    enum hr_status status = checked(
        database, sqlite3_open_v2(DATABASE_PATH, &database->db, flags, database->vfs.name), err);
    if (status != HR_OK)
        return status;
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    bool is_new = false;
    status = execute(database, "PRAGMA locking_mode = EXCLUSIVE", err);
    if (status == HR_OK)
        status = check_format(database, &is_new, err);
    if (status == HR_OK)
        status = execute(database, settings, err);
    if (status == HR_OK && is_new)
        status = execute(database, schema, err);
    for (size_t i = 0; status == HR_OK && i < STATEMENT_COUNT; i++)
        status = checked(database,
                         sqlite3_prepare_v2(database->db, statement_texts[i], -1,
                                            &database->statements[i], NULL),
                         err);
    return status;
}

enum hr_status database_open(struct disk *disk, struct database **out, struct hr_error *err)
{
    struct database *database = calloc(1, sizeof *database);
    if (database == NULL)
        return error_no_memory(err);
    enum hr_status status = vfs_register(&database->vfs, disk, err);
    if (status == HR_OK)
        status = check_header(disk, err);
    if (status == HR_OK)
        status = open_connection(database, err);
    if (status == HR_OK)
        *out = database;
    else
        database_close(database);
    return status;
}

void database_close(struct database *database)
{
    if (database == NULL)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->db);
    vfs_unregister(&database->vfs);
    free(database);
}

enum hr_status database_set_aside(struct disk *disk, struct disk_path *out, struct hr_error *err)
{
    *out = disk_path(DATABASE_PATH ".%" PRIu64 ".damaged", clock_wall_us());
    /* The log goes first, or a new database could be given its pages. */
    enum hr_status status =
        disk_rename(disk, DATABASE_PATH "-wal", disk_path("%s-wal", out->text).text, err);
    if (status == HR_OK || status == HR_NOT_FOUND)
        status = disk_sync_dir(disk, ".", err);
    if (status == HR_OK)
        status = disk_rename(disk, DATABASE_PATH, out->text, err);
    return status == HR_OK ? disk_sync_dir(disk, ".", err) : status;
}

static uint64_t checksum_of(const struct row *row)
{
    uint8_t key[25] = {(uint8_t)row->key.kind};
    for (size_t i = 0; i < ARRAY_LENGTH(row->key.parts); i++)
        store_u64(key + 1 + 8 * i, row->key.parts[i]);
    return checksum_seeded(row->body.data, row->body.size, checksum(key, sizeof key));
}

static enum hr_status load_row(struct database *database, sqlite3_stmt *query,
                               struct catalog_state *state, uint64_t *sum, struct hr_error *err)
{
    int kind = sqlite3_column_int(query, 0);
    uint64_t stored = (uint64_t)sqlite3_column_int64(query, 5);
    if (kind == 0) {
        database->sum = stored;
        return HR_OK;
    }
    struct row row = {.key.kind = (enum row_kind)kind};
    for (int i = 0; i < 3; i++)
        row.key.parts[i] = (uint64_t)sqlite3_column_int64(query, i + 1);
    row.body.data = sqlite3_column_blob(query, 4);
    row.body.size = (size_t)sqlite3_column_bytes(query, 4);
    *sum += stored;
    if (row.body.size > 0 && stored == checksum_of(&row) && state_apply(state, &row, NULL))
        return HR_OK;
    return error_set(err, HR_DAMAGED,
                     DATABASE_PATH " is damaged at the entry (%d, %" PRIu64 ", %" PRIu64
                                   ", %" PRIu64 ")",
                     kind, row.key.parts[0], row.key.parts[1], row.key.parts[2]);
}

/* Damage to the header, to free space or to the list of free pages would show only at some later
 * commit. */
static enum hr_status check_structure(struct database *database, struct hr_error *err)
{
    int64_t faults = 0;
    enum hr_status status = query_number(
        database, "SELECT count(*) FROM pragma_quick_check(1) WHERE quick_check != 'ok'", &faults,
        err);
    if (status == HR_OK && (faults > 0 || sqlite3_db_readonly(database->db, "main") == 1))
        return error_set(err, HR_DAMAGED,
                         DATABASE_PATH " is damaged in the structure of its pages");
    return status;
}

enum hr_status database_load(struct database *database, struct catalog_state *state,
                             struct hr_error *err)
{
    sqlite3_stmt *query = NULL;
    int result = sqlite3_prepare_v2(database->db, "SELECT * FROM entries ORDER BY kind, a, b, c",
                                    -1, &query, NULL);
    enum hr_status status = checked(database, result, err);
    uint64_t sum = 0;
    while (status == HR_OK && (result = sqlite3_step(query)) == SQLITE_ROW)
        status = load_row(database, query, state, &sum, err);
    if (status == HR_OK)
        status = checked(database, result, err);
    sqlite3_finalize(query);
    if (status == HR_OK && sum != database->sum)
        return error_set(err, HR_DAMAGED, DATABASE_PATH " is damaged: entries are missing");
    return status == HR_OK ? check_structure(database, err) : status;
}

void database_accept(struct database *database)
{
    sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

/* Takes what the statement returns off `*sum`. */
static enum hr_status run(struct database *database, enum statement which, uint64_t *sum,
                          struct hr_error *err)
{
    sqlite3_stmt *statement = database->statements[which];
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        *sum -= (uint64_t)sqlite3_column_int64(statement, 0);
    enum hr_status status = checked(database, result, err);
    sqlite3_reset(statement);
    return status;
}

static void bind_key(sqlite3_stmt *statement, const struct row_key *key)
{
    sqlite3_bind_int(statement, 1, (int)key->kind);
    for (int i = 0; i < 3; i++)
        sqlite3_bind_int64(statement, i + 2, (sqlite3_int64)key->parts[i]);
}

static enum hr_status store_row(struct database *database, const struct row *row, uint64_t *sum,
                                struct hr_error *err)
{
    bind_key(database->statements[REMOVE], &row->key);
    enum hr_status status = run(database, REMOVE, sum, err);
    if (status != HR_OK || row->body.size == 0)
        return status;
    sqlite3_stmt *insert = database->statements[INSERT];
    uint64_t row_checksum = checksum_of(row);
    *sum += row_checksum;
    bind_key(insert, &row->key);
    sqlite3_bind_blob64(insert, 5, row->body.data, row->body.size, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 6, (sqlite3_int64)row_checksum);
    return run(database, INSERT, sum, err);
}

enum hr_status database_commit(struct database *database, struct bytes rows, struct hr_error *err)
{
    if (database->vfs.sync_failed)
        return error_set(err, HR_IO, "the catalog is read-only until the server restarts: %s",
                         database->vfs.failure.message);
    uint64_t sum = database->sum;
    enum hr_status status = run(database, BEGIN, &sum, err);
    struct reader r = reader_of(rows);
    for (struct row row; status == HR_OK && txn_next_row(&r, &row);)
        status = store_row(database, &row, &sum, err);
    sqlite3_bind_int64(database->statements[SET_SUM], 1, (sqlite3_int64)sum);
    if (status == HR_OK)
        status = run(database, SET_SUM, &sum, err);
    if (status == HR_OK)
        status = run(database, COMMIT, &sum, err);
    if (status == HR_OK)
        database->sum = sum;
    else if (!sqlite3_get_autocommit(database->db))
        run(database, ROLLBACK, &sum, NULL);
    return status;
}
