/* The state of the source, which only its connector's thread touches.
 *
 * A fault of one bucket is reported for that bucket, which is tried again while the others go on.
 * So unless a comment says otherwise, a failure that a function here returns ends the read. */
#pragma once

#include "connect/source.h"
#include "connect/sources/fluss/cluster.h"
#include "connect/sources/fluss/decoder.h"
#include "connect/sources/fluss/position.h"

/* What must be learnt from a bucket's leader before the next fetch. */
enum bucket_need {
    NEEDS_NOTHING,
    NEEDS_EARLIEST, /* as its start */
    NEEDS_LATEST,
    NEEDS_RANGE, /* the earliest, to see whether the position has expired */
    NEEDS_FORK,  /* the first offset that was written after the last batch read */
};

struct bucket {
    struct partition *partition;
    uint32_t number;
    struct split *split; /* NULL under --check */
    struct fluss_position position;
    uint64_t end_offset; /* as last heard */
    uint64_t id_high;    /* of its messages */
    enum bucket_need need;

    struct fluss_server *leader; /* or NULL */
    struct fluss_server *asked;  /* while a fetch for it is in flight */
    struct tiered *tiered;       /* while it is read from files */
    bool is_starved;             /* others have used up the last reply */
    bool is_suspect;             /* it was in a reply that was too large */
    bool wants_all_columns;      /* the server cannot project its next batch */

    /* A server that crashes can lose the end of a log, and gives those offsets to other rows. So
     * over each new link, the last row that was read is asked for again, to compare its mark. */
    uint64_t checked_link;
    bool is_checking; /* the fetch in flight does that */

    uint64_t failing_since_us; /* or 0 */
    uint64_t retry_us;
    bool was_out_of_range; /* in the last answer */
    bool is_reported;
};

/* A table without partitions has one, with FLUSS_NO_PARTITION_ID and an empty name. */
struct partition {
    int64_t id;
    char *name;
    bool is_listed;
    bool was_missed; /* in the listing before */
    bool is_dropped;
    struct bucket buckets[];
};

enum { KNOWN_SCHEMAS_MAX = 64 };

struct known_schema {
    uint16_t id;
    struct fluss_field *schema; /* NULL for the one in `table` */
    struct fluss_layout *layout;
};

struct fluss {
    struct connector *connector;
    const struct fluss_settings *settings;
    struct fluss_cluster cluster;

    struct fluss_identity identity;
    struct fluss_table *table;
    struct fluss_selection *selection;
    struct known_schema schemas[KNOWN_SCHEMAS_MAX];
    size_t schema_count;

    struct partition **partitions; /* by rising id */
    size_t partition_count, partition_capacity;
    uint64_t refresh_us;

    /* The table, and the highest id of its partitions, when the connector first ran. Only what
     * existed then takes `starting_offset`. */
    struct fluss_position first_run;

    struct fluss_decoder decoder;
    struct buffer file_chunk;
    uint64_t rows_since_commit;
};

static inline size_t bucket_count(const struct fluss *fluss)
{
    return fluss->partition_count * fluss->table->bucket_count;
}

static inline struct bucket *bucket_at(const struct fluss *fluss, size_t index)
{
    uint32_t each = fluss->table->bucket_count;
    return &fluss->partitions[index / each]->buckets[index % each];
}

/* bucket.c */

struct bucket_name {
    char text[256];
};

/* "bucket 3", or "bucket 3 of partition 2026". */
struct bucket_name bucket_name(const struct bucket *bucket);

/* Puts the bucket and its offset before the cause. */
void bucket_blame(const struct bucket *bucket, struct hr_error *err);

/* Reports the fault, and holds the bucket back for a moment. */
void bucket_fail(struct fluss *fluss, struct bucket *bucket, const struct hr_error *cause);

/* For what a moving leader causes: asks for metadata, and reports it only if it lasts. */
void bucket_stumble(struct fluss *fluss, struct bucket *bucket, const struct hr_error *cause);

/* One or the other, for an error code in a bucket's part of a reply. */
void bucket_refused(struct fluss *fluss, struct bucket *bucket, int32_t code, const char *message);

void bucket_out_of_range(struct bucket *bucket);

void bucket_recover(struct fluss *fluss, struct bucket *bucket);

/* Moves the position without a message. */
MUST_USE enum hr_status bucket_advance(struct bucket *bucket, uint64_t offset,
                                       struct hr_error *err);

void bucket_update_lag(const struct bucket *bucket);

/* starts.c */

/* Reads `first_run`, or stores it. */
MUST_USE enum hr_status starts_recall_first_run(struct fluss *fluss, int64_t last_partition_id,
                                                struct hr_error *err);

/* Opens the bucket's split, and finds its position or what it needs. */
MUST_USE enum hr_status starts_open_bucket(struct fluss *fluss, struct bucket *bucket,
                                           struct hr_error *err);

/* Meets the needs of the server's buckets, and commits the result. Its link is open and idle. */
MUST_USE enum hr_status starts_resolve(struct fluss *fluss, struct fluss_server *server,
                                       struct hr_error *err);

/* partitions.c */

/* Brings partitions and leaders up to date with the metadata. */
MUST_USE enum hr_status partitions_update(struct fluss *fluss, const Pb__MetadataReply *metadata,
                                          struct hr_error *err);

/* Or NULL. */
struct bucket *partitions_find_bucket(const struct fluss *fluss, int64_t partition_id,
                                      int32_t number);

void partitions_free(struct fluss *fluss);

/* schemas.c */

MUST_USE enum hr_status schemas_add_latest(struct fluss *fluss, uint16_t id, struct hr_error *err);

/* The layout lasts until the next call. Only HR_UNSUPPORTED ends the read. */
MUST_USE enum hr_status schemas_layout(struct fluss *fluss, uint16_t id, struct fluss_layout **out,
                                       struct hr_error *err);

void schemas_free(struct fluss *fluss);

/* publish.c */

struct published {
    size_t size;   /* of the whole batches that were dealt with */
    bool is_stuck; /* at a fault, which is reported, or at a batch to fetch unprojected */
};

/* Puts the rows from the bucket's position on. A last batch that is cut short is left. */
MUST_USE enum hr_status publish_batches(struct fluss *fluss, struct bucket *bucket,
                                        struct bytes batches, bool is_projected,
                                        struct published *out, struct hr_error *err);

/* tiered.c */

/* HR_UNSUPPORTED unless the directory is on a file system. */
MUST_USE enum hr_status tiered_check_directory(const char *directory, struct hr_error *err);

/* The bucket is now read from these segments, and not fetched. */
MUST_USE enum hr_status tiered_begin(struct fluss *fluss, struct bucket *bucket,
                                     const Pb__Tiered *offer, struct hr_error *err);

/* Publishes about as much as one fetch would. */
MUST_USE enum hr_status tiered_read(struct fluss *fluss, struct bucket *bucket,
                                    struct hr_error *err);

void tiered_end(struct bucket *bucket);

/* fetch.c */

/* Resolves every start, and asks once for each bucket to see whether it can be read. */
MUST_USE enum hr_status fetch_probe(struct fluss *fluss, struct hr_error *err);

/* Asks each idle leader, and publishes the replies that come within the time. */
MUST_USE enum hr_status fetch_round(struct fluss *fluss, int wait_ms, struct hr_error *err);
