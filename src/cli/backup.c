/* `headrace backup` and `headrace restore`. */
#include "maintenance/backup.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/bar.h"
#include "cli/commands.h"
#include "command/show.h"
#include "maintenance/restore.h"

static struct json_object *describe(const struct manifest *manifest, bool needs_key)
{
    struct json_object *result = document_object();
    bool has_group = manifest->group.size > 0;
    put(result, "group", has_group ? document_text(manifest->group) : NULL);
    put_number(result, "epoch", has_group ? manifest->epoch : UINT64_MAX);
    put_number(result, "time_us", manifest->time_us);
    put_number(result, "bytes", manifest_bytes(manifest));
    put_bool(result, "encrypted", needs_key);
    struct json_object *partitions = put_array(result, "partitions");
    MAP_EACH (entry, &manifest->logs) {
        const struct manifest_log *log = manifest_log_of(entry);
        struct json_object *row = append_object(partitions);
        put(row, "stream", document_text(log->stream));
        put(row, "topic", document_text(log->topic));
        put_number(row, "partition", log->partition);
        put_number(row, "start_offset", log->start);
        put_number(row, "end_offset", log->end);
    }
    return result;
}

struct phrase {
    char text[400];
};

static struct phrase summarize(const struct manifest *manifest)
{
    char cut[320] = "everything";
    if (manifest->group.size > 0)
        (void)snprintf(cut, sizeof cut, "cut %" PRIu64 " of %.*s", manifest->epoch,
                       BYTES_TEXT(manifest->group));
    size_t count = map_count(&manifest->logs);
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s as of %s, in %zu partition%s", cut,
                   show_time(manifest->time_us).text, count, plural(count));
    return phrase;
}

static void mention_key(const struct call *call, bool needs_key)
{
    if (needs_key)
        command_confirm(call, NULL,
                        "It has encrypted streams, so a server needs the encryption.key that the"
                        " original had then.");
}

struct flags {
    char *dir; /* in place of the operand */
    char *group, *barrier;
    char *data_dir;
    bool check;
};

#define FIELD(name) offsetof(struct flags, name)

static const char *backup_dir(const struct call *call)
{
    const struct flags *flags = call->flags;
    return flags->dir != NULL ? flags->dir : call->operands[0];
}

static enum hr_status check_dir(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (backup_dir(call) == NULL || backup_dir(call)[0] == '\0' ||
        (flags->dir != NULL && call->operands[0] != NULL))
        return error_set(err, HR_INVALID_ARGUMENT, "name the backup's directory, once");
    (void)signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and is cleaned up after */
    return HR_OK;
}

/* Backing up. */

static const struct setting backup_flags[] = {
    {"group", FIELD(group), .type = SETTING_TEXT, .value_name = "GROUP", .letter = 'g', .max = 255,
     .help = "Copy only the topics of this barrier group, as of a new cut of it."},
    {"barrier", FIELD(barrier), .type = SETTING_TEXT, .max = 255, .hidden = true},
    {"to", FIELD(dir), .type = SETTING_TEXT, .path = true, .hidden = true},
};

static enum hr_status check_backup(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (flags->group != NULL && flags->barrier != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "give --group or --barrier, not both");
    return check_dir(call, err);
}

struct server_source {
    struct backup_source source;
    struct hr_backup *backup;
};

static enum hr_status read_server(struct backup_source *source, uint64_t log_id, uint64_t *offset,
                                  struct bytes *out, struct hr_error *err)
{
    const void *data = NULL;
    enum hr_status status =
        hr_backup_read(CONTAINER_OF(source, struct server_source, source)->backup, log_id, offset,
                       &data, &out->size, err);
    out->data = data;
    return status;
}

static void report_backup(const struct call *call, const struct backup *backup)
{
    if (call->json) {
        struct json_object *result = describe(&backup->manifest, backup->needs_key);
        put_number(result, "copied_bytes", backup->copied_bytes);
        document_print(result);
        return;
    }
    command_confirm(call, NULL, "Backed up %s.", summarize(&backup->manifest).text);
    command_confirm(call, NULL, "Copied %s; the backup holds %s.",
                    show_size(backup->copied_bytes).text,
                    show_size(manifest_bytes(&backup->manifest)).text);
    mention_key(call, backup->needs_key);
}

static enum hr_status run_backup(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    const char *group = flags->group != NULL ? flags->group : flags->barrier;
    struct bar bar = bar_new();
    struct server_source server = {.source.read = read_server};
    struct backup backup;
    enum hr_status status =
        backup_open(&backup, backup_dir(call), bytes_of_text(group != NULL ? group : ""), err);
    if (status == HR_OK)
        status = hr_backup_begin(call->client, group, &server.backup, err);
    if (status == HR_OK) {
        server.source.info = hr_backup_describe(server.backup);
        status = backup_update(&backup, &server.source, &bar.observer, err);
    }
    (void)hr_backup_end(server.backup, NULL); /* failing that, the connection's end will do */
    progress_erase(&bar.progress);
    if (status == HR_OK)
        report_backup(call, &backup);
    backup_close(&backup);
    return status;
}

/* Restoring. */

static const struct setting restore_flags[] = {
    {"data_dir", FIELD(data_dir), .type = SETTING_TEXT, .value_name = "DIR", .path = true,
     SYNONYMS("to", "target"), .help = "The data directory to make. It must be missing or empty."},
    {"check", FIELD(check), .type = SETTING_BOOL, SYNONYMS("verify", "dry-run"),
     .help = "Verify the backup, and restore nothing."},
    {"from", FIELD(dir), .type = SETTING_TEXT, .path = true, .hidden = true},
};

static enum hr_status check_restore(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    if (flags->data_dir == NULL && !flags->check)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "say where to with --data-dir, or only verify the backup with --check");
    return check_dir(call, err);
}

static enum hr_status run_restore(struct call *call, struct hr_error *err)
{
    static const struct logger logger = {.level = LOGGER_WARN, .fd = STDERR_FILENO};
    const struct flags *flags = call->flags;
    enum hr_status status =
        flags->data_dir != NULL ? restore_inspect_target(flags->data_dir, err) : HR_OK;
    if (status != HR_OK)
        return status;
    struct bar bar = bar_new();
    struct restore restore;
    status = restore_open(&restore, backup_dir(call), &bar.observer, err);
    if (status == HR_OK && !flags->check)
        status = restore_into(&restore, flags->data_dir, &logger, err);
    progress_erase(&bar.progress);
    if (status == HR_OK && call->json) {
        document_print(describe(&restore.manifest, restore.needs_key));
    } else if (status == HR_OK) {
        command_confirm(call, NULL, "%s %s.", flags->check ? "Verified" : "Restored",
                        summarize(&restore.manifest).text);
        mention_key(call, restore.needs_key);
    }
    restore_close(&restore);
    return status;
}

/* clang-format off */
const struct command backup_command = {
    "backup", "[DIR]", "Copy a running server to a directory, as of one cut", run_backup,
    COMMAND_FLAGS(backup_flags, struct flags), .check = check_backup, SYNONYMS("dump", "snapshot"),
    .details = "Only root may. DIR must be missing, empty, or an earlier backup of the same server\n"
               "and group; then only what is new is copied, and the earlier one stays whole until\n"
               "this one is. It will hold the users' password hashes.\n",
    .examples = "headrace backup nightly\n"
                "headrace backup sales-backup --group sales --json"};

const struct command restore_command = {
    "restore", "[BACKUP]", "Make a data directory from a backup", run_restore,
    COMMAND_FLAGS(restore_flags, struct flags), .check = check_restore, .is_local = true,
    .details = "It needs no server, and verifies all of the backup before it writes anything. If\n"
               "streams are encrypted, the server will need the original's encryption.key.\n",
    .examples = "headrace restore nightly --data-dir restored\n"
                "headrace restore nightly --check"};
/* clang-format on */
