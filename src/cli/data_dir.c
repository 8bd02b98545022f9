/* `headrace check` and `headrace reset-root`, which work on a stopped server's directory. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "broker/secrets.h"
#include "cli/bar.h"
#include "cli/commands.h"
#include "cli/findings.h"
#include "command/secret.h"
#include "command/show.h"
#include "disk/posix.h"
#include "maintenance/directory.h"
#include "maintenance/root.h"
#include "server/settings.h"

struct flags {
    char *data_dir, *new_password_file;
    bool repair, generate;
};

#define FIELD(name) offsetof(struct flags, name)

/* clang-format off */
#define DATA_DIR_FLAG \
    {"data_dir", FIELD(data_dir), .type = SETTING_TEXT, .value_name = "DIR", .path = true, \
     .fallback_variable = "HEADRACE_DATA_DIR", \
     .help = "In place of DIR. By default HEADRACE_DATA_DIR, or else " SERVER_DEFAULT_DATA_DIR "."}
/* clang-format on */

static enum hr_status open_directory(const struct call *call, enum disk_access access,
                                     struct disk **out, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    const char *usual = getenv("HEADRACE_DATA_DIR"); /* NOLINT(concurrency-mt-unsafe) */
    if (call->operands[0] != NULL && flags->data_dir != NULL &&
        (usual == NULL || strcmp(usual, flags->data_dir) != 0))
        return error_set(err, HR_INVALID_ARGUMENT, "give DIR or --data-dir, not both");
    const char *dir = call->operands[0] != NULL ? call->operands[0] : flags->data_dir;
    (void)signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and is cleaned up after */
    return directory_open_data(dir != NULL ? dir : SERVER_DEFAULT_DATA_DIR, access, out, err);
}

/* Checking. */

static const struct setting check_flags[] = {
    {"repair", FIELD(repair), .type = SETTING_BOOL, SYNONYMS("fix"),
     .help = "Set damaged bytes aside, in files that end in .damaged, and rebuild the indexes."},
    DATA_DIR_FLAG,
};

struct report {
    struct check check;
    const struct call *call;
    struct bar bar;
    struct json_object *findings; /* with --json */
    uint64_t left, repaired;      /* of those that are damage */
    uint64_t beyond_repair;
};

static void on_finding(struct check *check, const struct finding *finding)
{
    struct report *report = CONTAINER_OF(check, struct report, check);
    bool is_repaired = finding_is_repaired(finding, check->repairs);
    if (finding_is_damage(finding))
        *(is_repaired ? &report->repaired : &report->left) += 1;
    report->beyond_repair += finding->kind == FINDING_FAILURE;
    progress_erase(&report->bar.progress);
    if (report->findings != NULL)
        append(report->findings, finding_document(finding, check->repairs));
    else
        finding_print(report->call, finding, check->repairs);
}

static void print_summary(const struct call *call, struct report *report)
{
    const struct check *check = &report->check;
    if (call->json) {
        struct json_object *result = document_object();
        put_bool(result, "sound", report->left == 0);
        put_number(result, "partition_count", check->partitions);
        put_number(result, "message_count", check->records);
        put_number(result, "bytes", check->bytes);
        put(result, "findings", json_object_get(report->findings));
        document_print(result);
        return;
    }
    command_confirm(call, NULL, "Read %" PRIu64 " partition%s, with %" PRIu64 " message%s in %s.",
                    check->partitions, plural(check->partitions), check->records,
                    plural(check->records), show_size(check->bytes).text);
    if (report->repaired > 0)
        command_confirm(call, NULL, "Repaired %" PRIu64 " place%s.", report->repaired,
                        plural(report->repaired));
    else if (report->left == 0)
        command_confirm(call, NULL, "Nothing is damaged.");
}

static enum hr_status run_check(struct call *call, struct hr_error *err)
{
    const struct flags *flags = call->flags;
    struct disk *disk = NULL;
    enum hr_status status =
        open_directory(call, flags->repair ? DISK_READ_WRITE : DISK_READ_ONLY, &disk, err);
    if (status != HR_OK)
        return status;
    struct report report = {
        .check = {.repairs = flags->repair, .observer = &report.bar.observer, .found = on_finding},
        .call = call,
        .bar = bar_new(),
        .findings = call->json ? document_array() : NULL};
    status = check_directory(&report.check, disk, err);
    disk_posix_close(disk);
    progress_erase(&report.bar.progress);
    if (status == HR_OK)
        print_summary(call, &report);
    json_object_put(report.findings);
    if (status != HR_OK || report.left == 0)
        return status;
    (void)fflush(stdout);
    bool can_repair = !flags->repair && report.left > report.beyond_repair;
    return error_set(err, HR_DAMAGED, "%" PRIu64 " place%s damaged; %s", report.left,
                     report.left == 1 ? " is" : "s are",
                     can_repair ? "--repair sets the damage aside, and deletes nothing"
                                : "remove the cause, restore a backup, or purge the topic");
}

/* Resetting root. */

static const struct setting reset_flags[] = {
    {"new_password_file", FIELD(new_password_file), .type = SETTING_TEXT, .value_name = "FILE",
     .path = true, SYNONYMS("password", "password-file"),
     .help = "Read the new password from this file, or with - from standard input. By default it "
             "is asked for."},
    {"generate", FIELD(generate), .type = SETTING_BOOL,
     .help = "Make up a password, and print it."},
    DATA_DIR_FLAG,
};

static enum hr_status choose_password(const struct flags *flags, struct secret *password,
                                      struct password_hash *out, struct hr_error *err)
{
    struct secrets secrets = {0};
    enum hr_status status = secrets_init(&secrets, false, err);
    if (status == HR_OK && flags->generate)
        (void)snprintf(password->text, sizeof password->text, "%s", secret_generate().text);
    else if (status == HR_OK)
        status = secret_read_new(flags->new_password_file, "--new-password-file", password, err);
    if (status == HR_OK)
        status = password_hash(&secrets, bytes_of_text(password->text), out, err);
    secrets_destroy(&secrets);
    return status;
}

static void report_reset(const struct call *call, const struct root_reset *reset,
                         const char *generated)
{
    struct bytes name = buffer_bytes(&reset->name);
    if (call->json) {
        struct json_object *result = document_object();
        put(result, "username", document_text(name));
        put_text(result, "password", generated);
        put_number(result, "token_count", reset->token_count);
        document_print(result);
        return;
    }
    command_confirm(call, NULL, "Root, whose name is %.*s, has a new password%s%s",
                    BYTES_TEXT(name), generated != NULL ? ": " : ".",
                    generated != NULL ? generated : "");
    if (reset->token_count > 0)
        command_confirm(call, NULL, "It keeps its %zu access token%s; see headrace token list.",
                        reset->token_count, plural(reset->token_count));
}

static enum hr_status run_reset(struct call *call, struct hr_error *err)
{
    static const struct logger logger = {.level = LOGGER_WARN, .fd = STDERR_FILENO};
    const struct flags *flags = call->flags;
    if (flags->generate && flags->new_password_file != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "give --generate or --new-password-file, not both");
    struct disk *disk = NULL;
    struct secret password = {0};
    struct password_hash hash;
    struct root_reset reset = {0};
    enum hr_status status = open_directory(call, DISK_READ_WRITE, &disk, err);
    if (status == HR_OK)
        status = choose_password(flags, &password, &hash, err);
    if (status == HR_OK)
        status = root_reset_password(disk, &logger, &hash, &reset, err);
    if (status == HR_OK)
        report_reset(call, &reset, flags->generate ? password.text : NULL);
    secret_wipe(&password);
    buffer_free(&reset.name);
    disk_posix_close(disk);
    return status;
}

/* clang-format off */
const struct command check_command = {
    "check", "[DIR]", "Verify a stopped server's data directory, or repair it", run_check,
    COMMAND_FLAGS(check_flags, struct flags), .is_local = true, SYNONYMS("fsck", "verify", "repair"),
    .details = "It reads every batch, names the file, bytes and offsets of any damage, and exits with\n"
               "1 if some is left. Without --repair it changes nothing. After a repair, readers step\n"
               "over the lost offsets. It needs no encryption key.\n",
    .examples = "headrace check stopped-data\n"
                "headrace check stopped-data --repair --json"};

const struct command reset_root_command = {
    "reset-root", "[DIR]", "Give a stopped server's root a new password", run_reset,
    COMMAND_FLAGS(reset_flags, struct flags), .is_local = true, SYNONYMS("reset-password"),
    .details = "Root's sessions end, and its access tokens stay.\n",
    .examples = "headrace reset-root stopped-data --generate\n"
                "headrace reset-root stopped-data --new-password-file new-password"};
/* clang-format on */
