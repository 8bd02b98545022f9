/* `headrace produce`. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/assignments.h"
#include "cli/commands.h"
#include "cli/keys.h"
#include "cli/partitions.h"
#include "cli/progress.h"
#include "cli/sender.h"
#include "command/advice.h"
#include "command/lines.h"
#include "command/stop_signal.h"

/* How soon a signal or a failure is noticed while no input comes. */
enum { IDLE_WAKE_MS = 100 };

struct produce {
    uint64_t partition, partitions;
    char *key, *key_separator;
    struct settings_list headers;
    bool no_create, keep_blank, binary;

    const char *const *paths; /* ends with NULL */
    uint64_t total_bytes;     /* of them all, or UINT64_MAX */
    struct bytes separator;   /* empty without --key-separator */
    bool reads_terminal;
    struct stop_signal stop;
    struct progress progress;
    struct sender sender;
    uint64_t blank_count;
};

#define FIELD(name) offsetof(struct produce, name)

/* clang-format off */
static const struct setting flags[] = {
    {"partition", FIELD(partition), .type = SETTING_COUNT, .letter = 'p', .max = UINT32_MAX,
     .optional = true,
     .help = "Send to this partition. By default a key picks it, or else batches of lines take "
             "the partitions in turn."},
    {"key", FIELD(key), .type = SETTING_TEXT, .letter = 'k', .value_name = "KEY", .min = 1,
     .max = UINT8_MAX, .verbatim = true,
     .help = "The key of every message. Equal keys share a partition. Kafka clients and "
             "compaction see it too."},
    {"key_separator", FIELD(key_separator), .type = SETTING_TEXT, .letter = 'K', .verbatim = true,
     SYNONYMS("delimiter", "key-delimiter"),
     .help = "Split each line at the first TEXT, into its key and its payload. \\t is a tab."},
    {"header", FIELD(headers), .type = SETTING_LIST, .letter = 'H', .value_name = "KEY=VALUE",
     .help = "A header of text for every message."},
    {"partitions", FIELD(partitions), .type = SETTING_COUNT, .min = 1, .max = 1000,
     .help = "How many partitions a topic gets if it has to be created. By default one."},
    {"no_create", FIELD(no_create), .type = SETTING_BOOL,
     .help = "Fail if the stream or topic is missing."},
    {"keep_blank", FIELD(keep_blank), .type = SETTING_BOOL,
     .help = "Send lines that are empty, or only spaces and tabs, instead of skipping them."},
    {"binary", FIELD(binary), .type = SETTING_BOOL, SYNONYMS("raw"),
     .help = "Split at each LF and keep all other bytes, also NUL, CR and a byte order mark."},
};
/* clang-format on */

static enum hr_status check_files(struct produce *produce, struct hr_error *err)
{
    for (const char *const *path = produce->paths; *path != NULL; path++) {
        uint64_t size = 0;
        enum hr_status status = lines_check(*path, produce->binary, &size, err);
        if (status != HR_OK) {
            advice_add(err, "nothing was sent");
            if (access(*path, F_OK) != 0 && strcmp(*path, "-") != 0)
                advice_add(err, "to send text and not a file, pipe it in");
            return status;
        }
        if (__builtin_add_overflow(produce->total_bytes, size, &produce->total_bytes))
            produce->total_bytes = UINT64_MAX;
        produce->reads_terminal |= strcmp(*path, "-") == 0 && isatty(STDIN_FILENO);
    }
    return HR_OK;
}

static enum hr_status check(struct call *call, struct hr_error *err)
{
    static const char *const standard_input[] = {"-", NULL};
    struct produce *produce = call->flags;
    if (produce->key != NULL && produce->key_separator != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "give either --key or --key-separator, not both");
    bool has_keys = produce->key != NULL || produce->key_separator != NULL;
    if (produce->key_separator != NULL)
        produce->separator = key_separator(produce->key_separator);
    produce->paths = call->operands[1] != NULL ? call->operands + 1 : standard_input;
    enum hr_status status = assignments_check(&produce->headers, "--header", err);
    if (status == HR_OK && has_keys)
        status = key_headers_check(&produce->headers, err);
    return status == HR_OK ? check_files(produce, err) : status;
}

/* Checks the flags against the topic as it is or will be. `*made` is what must be created. */
static enum hr_status survey(struct call *call, const char **made, struct hr_error *err)
{
    const struct produce *produce = call->flags;
    const struct hr_topic_info *topic;
    enum hr_status status = hr_topic_get(call->client, call_topic(call), &topic, err);
    if (status == HR_OK) {
        uint32_t count = topic->partition_count;
        hr_info_free(topic);
        if (produce->partitions != 0 && produce->partitions != count)
            command_complain("%s exists, and keeps its %" PRIu32 " partition%s", call->operands[0],
                             count, plural(count));
        return partition_check(produce->partition, count, err);
    }
    /* A user may have the right to send and none to look. */
    if (status != HR_TOPIC_NOT_FOUND || produce->no_create || call->topic.is_id)
        return status == HR_DENIED ? HR_OK : status;

    const struct hr_stream_info *stream = NULL;
    status = hr_stream_get(call->client, name_ref(&call->stream), &stream, err);
    hr_info_free(stream);
    if (status == HR_STREAM_NOT_FOUND && call->stream.is_id)
        return status;
    *made = status == HR_STREAM_NOT_FOUND ? "stream and topic" : "topic";
    status = partition_check(produce->partition, MAX(produce->partitions, 1U), err);
    if (status != HR_OK)
        advice_add(err, "this one is yet to be created, so give it more with --partitions");
    return status;
}

static enum hr_status open_sender(struct call *call, struct key_headers *headers,
                                  struct hr_error *err)
{
    struct produce *produce = call->flags;
    const char *made = NULL;
    enum hr_status status = survey(call, &made, err);
    if (status != HR_OK)
        return status;

    struct hr_send_options route = {.struct_size = sizeof route};
    if (produce->partition != SETTING_NO_NUMBER) {
        route.partitioning = HR_PARTITIONING_BY_ID;
        route.partition = (uint32_t)produce->partition;
    } else if (produce->key != NULL) {
        route.partitioning = HR_PARTITIONING_BY_KEY;
        route.key = produce->key;
        route.key_size = strlen(produce->key);
    }
    struct hr_topic_options topic = {.struct_size = sizeof topic,
                                     .partition_count = MAX(produce->partitions, 1U)};
    struct hr_producer_options options = {.partitioning = &route,
                                          .no_create_stream = made == NULL,
                                          .no_create_topic = made == NULL,
                                          .topic_options = &topic};
    status = sender_open(&produce->sender, call->client, call_topic(call), options, headers,
                         produce->key, err);
    if (status == HR_OK && made != NULL)
        command_complain("created the %s %s, with %" PRIu64 " partition%s", made, call->operands[0],
                         topic.partition_count, plural(topic.partition_count));
    return status;
}

static const uint8_t *find_separator(const struct produce *produce, struct bytes line)
{
    return memmem(line.data, line.size, produce->separator.data, produce->separator.size);
}

static enum hr_status send_keyed(struct produce *produce, struct bytes line, struct hr_error *err)
{
    struct bytes separator = produce->separator;
    const uint8_t *found = find_separator(produce, line);
    if (found == NULL)
        return error_set(
            err, HR_MALFORMED,
            "it has no \"%s\"; check --key-separator, and begin a line that has no key "
            "with the separator",
            produce->key_separator);
    struct bytes key = {line.data, (size_t)(found - line.data)};
    struct bytes payload = {found + separator.size, line.size - key.size - separator.size};
    if (key.size > UINT8_MAX)
        return error_set(err, HR_TOO_LARGE, "its key has %zu bytes, and 255 is the most", key.size);
    if (key.size == 0)
        sender_add(&produce->sender, payload);
    else
        sender_add_keyed(&produce->sender, key, produce->partition == SETTING_NO_NUMBER, payload);
    return HR_OK;
}

/* The spaces and tabs of a key separator count as content, and so do all bytes of binary input. */
static bool is_blank(const struct produce *produce, struct bytes line)
{
    for (size_t i = 0; i < line.size; i++)
        if (produce->binary || (line.data[i] != ' ' && line.data[i] != '\t'))
            return false;
    return produce->separator.size == 0 || find_separator(produce, line) == NULL;
}

static enum hr_status send_whole_lines(struct produce *produce, struct lines *lines,
                                       struct hr_error *err)
{
    struct bytes line;
    enum hr_status status;
    while ((status = lines_take(lines, &line, err)) == HR_OK) {
        bool blank = is_blank(produce, line);
        if (blank && !produce->keep_blank) {
            produce->blank_count++;
        } else if (blank || produce->separator.size == 0) {
            sender_add(&produce->sender, line);
        } else if (send_keyed(produce, line, err) != HR_OK) {
            lines_blame(lines, err);
            status = err->status;
            break;
        }
    }
    sender_pass_on(&produce->sender);
    return status == HR_NO_MESSAGE ? HR_OK : status;
}

/* HR_CANCELLED after a signal or a failure to send. */
static enum hr_status send_file(struct produce *produce, const char *path, struct hr_error *err)
{
    struct lines lines;
    enum hr_status status = lines_open(&lines, path, produce->binary, err);
    while (status == HR_OK && !lines.has_ended) {
        size_t size = 0;
        status = lines_read(&lines, IDLE_WAKE_MS, &size, err);
        /* Ctrl-C also ends the writer of a pipe, perhaps within a line, and that is not its end. */
        bool stops =
            stop_signal_has_come(&produce->stop) || atomic_load(&produce->sender.has_failed);
        lines.has_ended &= !stops;
        if (status == HR_OK)
            status = send_whole_lines(produce, &lines, err);
        progress_advance(&produce->progress, size, produce->sender.count);
        if (status == HR_OK && stops)
            status = error_set(err, HR_CANCELLED, "interrupted after line %" PRIu64 " of %s",
                               lines.number, lines.name);
    }
    if (lines.not_utf8_count > 0) {
        progress_erase(&produce->progress);
        command_complain("%s: sent %" PRIu64
                         " line%s unchanged that %s not UTF-8, from line %" PRIu64,
                         lines.name, lines.not_utf8_count, plural(lines.not_utf8_count),
                         lines.not_utf8_count == 1 ? "is" : "are", lines.first_not_utf8);
    }
    lines_close(&lines);
    return status;
}

static void report(const struct call *call, bool is_complete)
{
    const struct produce *produce = call->flags;
    const struct sender *sender = &produce->sender;
    if (produce->blank_count > 0)
        command_complain("skipped %" PRIu64 " blank line%s, which --keep-blank would send",
                         produce->blank_count, plural(produce->blank_count));
    else if (is_complete && sender->count == 0)
        command_complain("the input is empty, so nothing was sent");
    if (call->json) {
        struct json_object *record = document_object();
        put_number(record, "acknowledged", sender->count - sender->failed_count);
        put_number(record, "unacknowledged", sender->failed_count);
        put_number(record, "skipped", produce->blank_count);
        put_bool(record, "complete", is_complete);
        document_print(record);
    } else if (is_complete && sender->count > 0 && isatty(STDERR_FILENO)) {
        command_complain("stored %" PRIu64 " message%s, %s, in %.2f s", sender->count,
                         plural(sender->count), show_size(sender->bytes).text,
                         (double)(clock_steady_us() - produce->progress.started_us) / SECOND_US);
    }
}

static enum hr_status send_all(struct call *call, struct hr_error *err)
{
    struct produce *produce = call->flags;
    struct sender *sender = &produce->sender;
    progress_start(&produce->progress, produce->total_bytes, produce->reads_terminal);
    enum hr_status status = HR_OK;
    for (const char *const *path = produce->paths; status == HR_OK && *path != NULL; path++)
        status = send_file(produce, *path, err);
    /* For someone who types, Ctrl-C is one way to end the input. */
    if (status == HR_CANCELLED && produce->reads_terminal && produce->paths[1] == NULL)
        status = HR_OK;

    struct hr_error failure;
    bool all_sent = sender_finish(sender, &failure) == HR_OK;
    progress_erase(&produce->progress);
    report(call, all_sent && status == HR_OK);
    if (all_sent && status != HR_OK)
        advice_add(err, "stored %" PRIu64 " message%s up to there", sender->count,
                   plural(sender->count));
    if (all_sent)
        return status;

    *err = failure;
    /* Or else the advice on a missing name would replace the count. */
    if (err->status == HR_STREAM_NOT_FOUND || err->status == HR_TOPIC_NOT_FOUND)
        err->status = HR_NOT_FOUND;
    char doubt[64] = "";
    if (sender->uncertain_count > 0)
        (void)snprintf(doubt, sizeof doubt, " (%" PRIu64 " of them may be stored)",
                       sender->uncertain_count);
    error_prefix(err, "%" PRIu64 " of %" PRIu64 " lines were not acknowledged%s%s",
                 sender->failed_count, sender->count, doubt,
                 status != HR_OK ? ", and the rest of the input was not read" : "");
    return err->status;
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    struct produce *produce = call->flags;
    enum hr_status status = stop_signal_open(&produce->stop, err);
    if (status != HR_OK)
        return status;
    (void)signal(SIGPIPE, SIG_IGN); /* a closed output must not lose what is queued */
    struct key_headers headers = key_headers_make(&produce->headers);
    status = open_sender(call, &headers, err);
    if (status == HR_OK)
        status = send_all(call, err);
    key_headers_free(&headers);
    stop_signal_close(&produce->stop);
    return status;
}

/* clang-format off */
const struct command produce_command = {
    "produce", "STREAM/TOPIC [FILE]...", "Send each line of files or standard input as a message",
    run, SYNONYMS("send", "publish"), COMMAND_FLAGS(flags, struct produce), .check = check,
    .details = "Each partition gets its lines in the order of the input. A missing stream or topic\n"
               "is created. A byte order mark, CRLF and a missing last newline make no difference.\n"
               "The exit status is 0 only if the server has acknowledged every line.\n",
    .examples = "echo hello | headrace produce shop/orders\n"
                "headrace produce shop/imports orders.txt --partitions 4 --header source=import\n"
                "echo 'alice:logged in' | headrace produce shop/logins --key-separator :"};
/* clang-format on */
