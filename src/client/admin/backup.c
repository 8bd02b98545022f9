#include <headrace/backup.h>

#include "base/arena.h"
#include "client/admin/call.h"
#include "model/change_pages.h"
#include "wire/iggy/extensions.h"

enum { DESCRIPTION = 0 }; /* in place of a log's id */

/* The start of an arena. */
struct hr_backup {
    struct hr_client *client;
    struct hr_backup_info info;
    struct buffer description;

    /* The last reply. */
    struct frame frame;
    struct bytes data;
    uint64_t position;
};

static enum hr_status decode_part(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)err;
    struct hr_backup *backup = admin_call_of(request)->result;
    backup->data = reader_bytes(body, body->left - MIN(body->left, sizeof backup->position));
    backup->position = reader_u64(body);
    backup->frame = *frame;
    *frame = (struct frame){0};
    return HR_OK;
}

/* A new connection would have no backup, so there is no use in waiting for one. */
static void begin_call(struct admin_call *call, struct hr_backup *backup, const char *action,
                       enum extension_code code, struct hr_error *err)
{
    admin_read(call, backup->client, action, code, err);
    call->is_change = true;
    call->is_impatient = code != EXTENSION_BEGIN_BACKUP;
    call->kind.decode = code != EXTENSION_END_BACKUP ? decode_part : NULL;
    call->result = backup;
    frame_free(&backup->frame);
}

static enum hr_status read_part(struct hr_backup *backup, uint64_t log_id, uint64_t position,
                                struct hr_error *err)
{
    struct admin_call call;
    begin_call(&call, backup, "read the backup", EXTENSION_READ_BACKUP, err);
    buffer_put_u64(&call.body, log_id);
    buffer_put_u64(&call.body, position);
    enum hr_status status = admin_finish(&call);
    if (status == HR_CUT_NOT_FOUND)
        return error_set(err, HR_DISCONNECTED, "read the backup: its connection has been lost");
    return status;
}

static bool decode_description(struct hr_backup *backup, struct arena *arena)
{
    struct reader r = reader_of(buffer_bytes(&backup->description));
    struct hr_backup_info *info = &backup->info;
    info->change_log_id = u128_to_public(reader_u128(&r));
    info->epoch = reader_u64(&r);
    info->time_us = reader_u64(&r);
    struct bytes catalog = reader_sized32(&r);
    struct bytes offsets = reader_sized32(&r);
    info->catalog = catalog.data;
    info->catalog_size = catalog.size;
    info->offsets = offsets.data;
    info->offsets_size = offsets.size;
    info->log_count = reader_u32(&r);
    const struct hr_backup_log_info **link = &info->logs;
    for (uint32_t i = 0; i < info->log_count && !r.failed; i++) {
        struct hr_backup_log_info *log = arena_allocate(arena, sizeof *log);
        if (log == NULL)
            break;
        log->id = reader_u64(&r);
        log->stream = arena_copy(arena, reader_sized8(&r));
        log->topic = arena_copy(arena, reader_sized8(&r));
        log->partition = reader_u32(&r);
        log->start_offset = reader_u64(&r);
        log->end_offset = reader_u64(&r);
        log->rewritten_end_offset = reader_u64(&r);
        log->size = reader_u64(&r);
        *link = log;
        link = &log->next;
    }
    for (const struct hr_backup_log_info *log = info->logs; log != NULL && reader_has_more(&r);
         log = log->next) {
        struct bytes sources = reader_sized32(&r);
        ((struct hr_backup_log_info *)log)->sources = sources.data;
        ((struct hr_backup_log_info *)log)->sources_size = sources.size;
    }
    return !r.failed;
}

static enum hr_status read_description(struct hr_backup *backup, struct arena *arena,
                                       struct hr_error *err)
{
    struct buffer *description = &backup->description;
    for (uint64_t size = backup->position; description->size < size && !description->failed;) {
        enum hr_status status = read_part(backup, DESCRIPTION, description->size, err);
        if (status != HR_OK)
            return status;
        if (backup->data.size == 0)
            break;
        buffer_put(description, backup->data.data, backup->data.size);
    }
    bool is_sound = decode_description(backup, arena);
    if (description->failed || arena->failed)
        return error_no_memory(err);
    return is_sound ? HR_OK : error_set(err, HR_MALFORMED, "the backup's description is malformed");
}

static void backup_free(struct hr_backup *backup)
{
    frame_free(&backup->frame);
    buffer_free(&backup->description);
    arena_free(backup);
}

enum hr_status hr_backup_begin(struct hr_client *client, const char *group, struct hr_backup **out,
                               struct hr_error *err)
{
    struct arena arena = {0};
    struct hr_backup *backup = arena_allocate(&arena, sizeof *backup);
    if (backup == NULL)
        return error_no_memory(err);
    backup->client = client;
    struct admin_call call;
    begin_call(&call, backup, group != NULL ? "begin a backup of" : "begin a backup",
               EXTENSION_BEGIN_BACKUP, err);
    admin_require(&call, out != NULL, "`out` is NULL");
    admin_require_feature(&call, HR_FEATURE_CUTS, "gives no backups");
    if (group != NULL)
        admin_put_name(&call, group, "barrier group");
    else
        buffer_put_u8(&call.body, 0);
    enum hr_status status = admin_finish(&call);
    if (status != HR_OK || out == NULL) {
        backup_free(backup);
        return status;
    }
    status = read_description(backup, &arena, err);
    if (status == HR_OK)
        *out = backup;
    else
        (void)hr_backup_end(backup, NULL);
    return status;
}

const struct hr_backup_info *hr_backup_describe(const struct hr_backup *backup)
{
    return &backup->info;
}

enum hr_status hr_backup_read(struct hr_backup *backup, uint64_t log_id, uint64_t *offset,
                              const void **out_data, size_t *out_size, struct hr_error *err)
{
    if (backup == NULL || offset == NULL || out_data == NULL || out_size == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "read the backup: an argument is NULL");
    if (log_id == DESCRIPTION)
        return error_set(err, HR_PARTITION_NOT_FOUND, "read the backup: it has no log 0");
    enum hr_status status = read_part(backup, log_id, *offset, err);
    if (status != HR_OK)
        return status;
    *offset = backup->position;
    *out_data = backup->data.data;
    *out_size = backup->data.size;
    return HR_OK;
}

enum hr_status hr_backup_end(struct hr_backup *backup, struct hr_error *err)
{
    if (backup == NULL)
        return HR_OK;
    struct admin_call call;
    begin_call(&call, backup, "end the backup", EXTENSION_END_BACKUP, err);
    enum hr_status status = admin_finish(&call);
    backup_free(backup);
    return status;
}
