/* The journal at start-up. */
#include <stdlib.h>

#include "base/map.h"
#include "disk/reserve.h"
#include "log/journal.h"
#include "log/journal_format.h"
#include "log/layout.h"

void log_ids_add(struct log_ids *set, uint64_t id)
{
    if (!log_ids_has(set, id))
        buffer_put_u64(&set->ids, id);
}

bool log_ids_has(const struct log_ids *set, uint64_t id)
{
    for (size_t at = 0; at < set->ids.size; at += sizeof id)
        if (load_u64(set->ids.data + at) == id)
            return true;
    return false;
}

/* How far each segment met in the replay is known to be durable without it. */
struct known_segment {
    uint64_t key[2];
    uint32_t durable_position;
    struct map_entry entry;
};

struct replay {
    const struct store_config *config;
    struct log_ids *failed;
    struct map known;
};

static enum hr_status look_up(struct replay *replay, uint64_t log_id, uint64_t base,
                              uint32_t *durable_position, struct hr_error *err)
{
    uint64_t key[2] = {log_id, base};
    struct map_entry *entry = map_find(&replay->known, MAP_KEY(key));
    if (entry != NULL) {
        *durable_position = CONTAINER_OF(entry, struct known_segment, entry)->durable_position;
        return HR_OK;
    }
    struct disk *disk = replay->config->disk;
    struct segment_identity identity = {replay->config->cluster, log_id, base};
    struct segment_header header = {0};
    struct disk_file *file = NULL;
    enum hr_status status =
        disk_open(disk, layout_segment(log_id, (struct segment_name){.base = base}).text,
                  DISK_EXISTING, &file, err);
    if (status == HR_OK)
        status = layout_read_header(file, &identity, &header, err);
    else if (status == HR_NOT_FOUND)
        status = disk_make_dir(disk, layout_dir(log_id).text, err);
    disk_close(file);
    *durable_position = header.sealed ? UINT32_MAX : header.mark.position;

    struct known_segment *known = status == HR_OK ? malloc(sizeof *known) : NULL;
    if (known != NULL) {
        *known =
            (struct known_segment){.key = {log_id, base}, .durable_position = *durable_position};
        if (!map_add(&replay->known, &known->entry, MAP_KEY(known->key)))
            free(known);
    }
    return status;
}

static enum hr_status restore(struct replay *replay, const struct journal_record *record,
                              struct hr_error *err)
{
    uint32_t durable_position = 0;
    enum hr_status status =
        look_up(replay, record->log_id, record->segment_base, &durable_position, err);
    if (status != HR_OK || record->position + record->data.size <= durable_position)
        return status;
    struct disk_file *file = NULL;
    struct segment_name name = {.base = record->segment_base};
    status = disk_open(replay->config->disk, layout_segment(record->log_id, name).text, DISK_CREATE,
                       &file, err);
    if (status == HR_OK)
        status = disk_write(file, record->data, record->position, err);
    disk_close(file);
    return status;
}

static void replay_record(void *context, const struct journal_record *record)
{
    struct replay *replay = context;
    if (log_ids_has(replay->failed, record->log_id))
        return;
    struct hr_error err;
    enum hr_status status;
    do
        status = restore(replay, record, &err);
    while (reserve_spend(replay->config->disk, status));
    if (status != HR_OK) {
        logger_error(replay->config->logger, "replay the journal: %s", err.message);
        log_ids_add(replay->failed, record->log_id);
    }
}

enum hr_status journal_replay(const struct store_config *config, struct log_ids *failed,
                              struct hr_error *err)
{
    struct replay replay = {.config = config, .failed = failed};
    enum hr_status status = journal_read(config->disk, replay_record, &replay, err);
    for (struct map_entry *entry; (entry = map_shift(&replay.known)) != NULL;)
        free(CONTAINER_OF(entry, struct known_segment, entry));
    return status == HR_OK && failed->ids.failed ? error_no_memory(err) : status;
}

struct keeping {
    const struct log_ids *logs;
    struct buffer content;
    bool has_records;
};

static void keep_record(void *context, const struct journal_record *record)
{
    struct keeping *keeping = context;
    if (!log_ids_has(keeping->logs, record->log_id))
        return;
    keeping->has_records = true;
    uint8_t *at = buffer_extend(&keeping->content, JOURNAL_RECORD_HEADER_BYTES + record->data.size);
    if (at == NULL)
        return;
    memcpy(at + JOURNAL_RECORD_HEADER_BYTES, record->data.data, record->data.size);
    journal_seal_record(at, record, 0);
}

enum hr_status journal_keep(struct disk *disk, const struct log_ids *failed, struct hr_error *err)
{
    struct keeping keeping = {.logs = failed};
    struct disk_path path = journal_path(JOURNAL_KEPT);
    journal_put_header(&keeping.content, 0); /* the file is never reused, so it needs no salt */
    enum hr_status status =
        failed->ids.size > 0 ? journal_read(disk, keep_record, &keeping, err) : HR_OK;
    if (status == HR_OK && (failed->ids.failed || keeping.content.failed))
        status = error_no_memory(err);
    if (status == HR_OK && keeping.has_records) {
        do
            status = disk_replace_file(disk, ".", path.text, buffer_bytes(&keeping.content), err);
        while (reserve_spend(disk, status));
    } else if (status == HR_OK) {
        status = disk_remove(disk, path.text, err);
        if (status == HR_OK)
            status = disk_sync_dir(disk, ".", err);
    }
    buffer_free(&keeping.content);
    return status;
}
