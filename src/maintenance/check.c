#include "maintenance/check.h"

#include <stdlib.h>

#include "catalog/catalog.h"
#include "disk/trial.h"
#include "maintenance/directory.h"
#include "support/inbox.h"

/* Ample for the journal and every header. A longer torn tail is left where it is. */
#define TRIAL_BYTES_MAX (512 * MIB)

struct checking {
    struct check *check;
    struct logger logger;
    struct log_checker checker;
    struct finding place;
    bool has_catalog;
    struct inbox inbox; /* for removing what a repair has replaced */
    struct store *store;
    struct log **logs; /* of the consumers' offsets, and then of each partition in order */
    size_t log_count;
};

static void report(const struct checking *checking, enum finding_kind kind, const struct flaw *flaw,
                   const char *message)
{
    struct finding finding = checking->place;
    finding.kind = kind;
    finding.flaw = flaw;
    finding.message = message;
    checking->check->found(checking->check, &finding);
}

/* What recovery logs as an error in a log is found again, more exactly, by log_check(). */
static void hear_logger(const struct logger *logger, enum logger_level level, const char *message)
{
    const struct checking *checking = CONTAINER_OF(logger, struct checking, logger);
    if (level == LOGGER_WARN)
        report(checking, FINDING_RECOVERY, NULL, message);
    else if (!checking->has_catalog)
        report(checking, FINDING_CATALOG, NULL, message);
}

static void hear_flaw(struct log_checker *checker, const struct flaw *flaw)
{
    report(CONTAINER_OF(checker, struct checking, checker), FINDING_FLAW, flaw, NULL);
}

static void hear_advance(struct log_checker *checker, uint64_t bytes, uint64_t records)
{
    const struct checking *checking = CONTAINER_OF(checker, struct checking, checker);
    struct check *check = checking->check;
    if (checking->place.topic == NULL)
        return;
    check->bytes += bytes;
    check->records += records;
    check->observer->advance(check->observer, bytes, records);
}

/* Begins at the consumers' offsets, where `topic` is NULL. False after the last partition. */
static bool next_place(const struct catalog_state *state, struct finding *place)
{
    if (place->topic != NULL && ++place->partition < place->topic->partition_count)
        return true;
    place->partition = 0;
    do
        place->topic = state_next_topic_anywhere(state, place->topic);
    while (place->topic != NULL && place->topic->partition_count == 0);
    return place->topic != NULL;
}

static struct log_config config_at(const struct finding *place)
{
    if (place->topic == NULL)
        return (struct log_config){
            .id = OFFSET_LOG_ID, .segment_bytes = OFFSET_SEGMENT_BYTES, .internal = true};
    return (struct log_config){
        .id = place->topic->partitions[place->partition].log_id,
        .segment_bytes = (uint32_t)topic_options_get(&place->topic->options, TOPIC_SEGMENT_SIZE)};
}

static enum hr_status open_logs(struct checking *checking, const struct catalog_state *state,
                                struct hr_error *err)
{
    while (next_place(state, &checking->place))
        checking->check->partitions++;
    checking->logs = calloc((size_t)checking->check->partitions + 1, sizeof(struct log *));
    if (checking->logs == NULL)
        return error_no_memory(err);
    uint64_t bytes = 0;
    do {
        struct log_config config = config_at(&checking->place);
        struct log *log = log_open(checking->store, &config);
        if (log == NULL)
            return error_no_memory(err);
        checking->logs[checking->log_count++] = log;
        bytes += config.internal ? 0 : log_state(log).bytes;
    } while (next_place(state, &checking->place));
    checking->check->observer->begin(checking->check->observer, bytes);
    return store_finish_recovery(checking->store, err);
}

static enum hr_status check_logs(struct checking *checking, const struct catalog_state *state,
                                 struct hr_error *err)
{
    for (size_t i = 0; i < checking->log_count; i++, next_place(state, &checking->place)) {
        struct hr_error cause;
        enum hr_status status = log_check(checking->logs[i], &checking->checker, &cause);
        inbox_drain(&checking->inbox);
        if (status == HR_NO_MEMORY)
            return error_no_memory(err);
        if (status != HR_OK)
            report(checking, FINDING_FAILURE, NULL, cause.message);
    }
    return HR_OK;
}

static enum hr_status check_coverage(struct disk *disk, const struct catalog_state *state,
                                     struct hr_error *err)
{
    uint64_t *ids = NULL;
    size_t count = 0;
    enum hr_status status = store_list(disk, &ids, &count, err);
    if (status == HR_OK)
        status = state_check_covers(state, ids, count, err);
    free(ids);
    return status;
}

static enum hr_status check_store(struct checking *checking, struct disk *disk,
                                  const struct catalog_state *state, struct hr_error *err)
{
    struct store_config config =
        directory_store_config(disk, &checking->logger, &checking->inbox.executor, &state->head);
    /* The next start's, as it names torn tails, and the last start may have had one. */
    config.leader_epoch++;
    enum hr_status status = check_coverage(disk, state, err);
    if (status == HR_OK)
        status = store_open(&config, &checking->store, err);
    if (status != HR_OK)
        return status;
    status = check_coverage(disk, state, err); /* the journal may have brought some back */
    if (status == HR_OK)
        status = open_logs(checking, state, err);
    if (status == HR_OK)
        status = check_logs(checking, state, err);
    checking->place = (struct finding){0};
    enum hr_status last = store_stop(checking->store, status == HR_OK ? err : NULL);
    for (size_t i = 0; i < checking->log_count; i++)
        log_release(checking->logs[i]);
    free(checking->logs);
    inbox_drain(&checking->inbox);
    store_close(checking->store);
    return status == HR_OK ? last : status;
}

enum hr_status check_directory(struct check *check, struct disk *disk, struct hr_error *err)
{
    struct checking checking = {.check = check,
                                .logger = {.level = LOGGER_WARN, .capture = hear_logger},
                                .checker = {check->repairs, hear_flaw, hear_advance}};
    struct disk *trial = NULL;
    enum hr_status status =
        check->repairs ? HR_OK : disk_trial_open(disk, TRIAL_BYTES_MAX, &trial, err);
    disk = trial != NULL ? trial : disk;
    struct catalog *catalog = NULL;
    if (status == HR_OK)
        status = directory_open_catalog(disk, &checking.logger, &catalog, err);
    checking.has_catalog = true;
    inbox_init(&checking.inbox);
    if (status == HR_OK)
        status = check_store(&checking, disk, catalog_state(catalog), err);
    inbox_destroy(&checking.inbox);
    catalog_close(catalog);
    disk_trial_close(trial);
    return status;
}
