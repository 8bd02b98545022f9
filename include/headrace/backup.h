/* Copying a running server as of a cut, which is what `headrace backup` is made of. Only root may.
 * Every function but hr_backup_describe() waits for the server. One thread at a time may use a
 * backup. docs/storage-format.md gives the layouts of what is read. */
#ifndef HEADRACE_BACKUP_H
#define HEADRACE_BACKUP_H

#include <headrace/changes.h>
#include <headrace/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It belongs to one connection, which has one at a time. Until it ends, or the connection does,
 * retention and compaction leave its partitions alone. Once the connection has been lost, every
 * read fails. */
struct hr_backup;

struct hr_backup_log_info {
    const struct hr_backup_log_info *next;
    uint64_t id; /* never used again by this server; a purge gives the partition a new one */
    const char *stream, *topic;
    uint32_t partition;
    uint64_t start_offset, end_offset; /* the end is the cut: the first offset outside it */
    uint64_t rewritten_end_offset;     /* compaction has changed nothing from here on */
    uint64_t size;                     /* about as many as it has from its start */
    const void *sources; /* their positions, where the batches may no longer hold them all */
    size_t sources_size;
};

struct hr_backup_info {
    struct hr_u128 change_log_id; /* which tells one server's history from another's */
    uint64_t epoch;               /* of the group's cut, or 0 without a group */
    uint64_t time_us;
    const void *catalog; /* rows, with the users' password hashes */
    size_t catalog_size;
    const void *offsets; /* the consumers' */
    size_t offsets_size;
    uint32_t log_count;
    const struct hr_backup_log_info *logs;
};

/* Takes a new cut of a barrier group, or with NULL of everything. HR_CUT_UNUSABLE if it is partial,
 * and HR_UNSUPPORTED without HR_FEATURE_CUTS. Borrows `client` until hr_backup_end(). */
HR_API enum hr_status hr_backup_begin(struct hr_client *client, const char *group,
                                      struct hr_backup **out, struct hr_error *err);

/* Lasts as long as the backup. */
HR_API const struct hr_backup_info *hr_backup_describe(const struct hr_backup *backup);

/* Gives some megabytes of whole batches as they are stored, from the one that holds `*offset`, and
 * moves `*offset` past them. Call it until that has reached the log's end. The bytes last until the
 * next call. */
HR_API enum hr_status hr_backup_read(struct hr_backup *backup, uint64_t log_id, uint64_t *offset,
                                     const void **out_data, size_t *out_size, struct hr_error *err);

/* Frees the backup whatever it returns. If it fails, the server lets go when the connection ends.
 */
HR_API enum hr_status hr_backup_end(struct hr_backup *backup, struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
