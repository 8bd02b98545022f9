/* `headrace consume`. */
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/keys.h"
#include "cli/offsets.h"
#include "cli/position.h"
#include "cli/printer.h"
#include "command/standard_output.h"
#include "command/stop_signal.h"

/* How soon a signal or a closed pipe is noticed while no message comes. */
#define IDLE_WAKE_US (100 * MILLISECOND_US)
#define FLUSH_BYTES (64 * KIB)
#define BATCH_LENGTH UINT64_C(10000)

struct consume {
    char *from, *until, *group, *consumer_name, *key_separator;
    uint64_t partition, count;

    struct position position, last; /* the second is only ever a cut */
    struct hr_consumer_ref owner;
    struct stop_signal stop;
    struct hr_consumer *consumer;
    struct printer printer;
    bool stores_offsets, server_is_away;
};

#define FIELD(name) offsetof(struct consume, name)

/* clang-format off */
static const struct setting flags[] = {
    {"from", FIELD(from), "earliest", .type = SETTING_TEXT, .value_name = "POSITION",
     SYNONYMS("offset", "since", "from-beginning", "o"),
     .help = "Where to begin in each partition that has no stored offset: " POSITION_HELP},
    {"until", FIELD(until), .type = SETTING_TEXT, .value_name = "end|cut:GROUP[:EPOCH]",
     SYNONYMS("exit", "e"),
     .help = "Stop after the messages that are there now, or at a cut, instead of waiting for more."},
    {"count", FIELD(count), .type = SETTING_COUNT, .letter = 'n', .optional = true, .min = 1,
     SYNONYMS("num", "max-messages", "limit", "c"), .help = "Stop after this many messages."},
    {"partition", FIELD(partition), .type = SETTING_COUNT, .letter = 'p', .max = UINT32_MAX,
     .optional = true, .help = "Read this partition alone."},
    {"group", FIELD(group), .type = SETTING_TEXT, .letter = 'g', .value_name = "GROUP",
     .help = "Share the partitions with this group's other members, and go on from its stored "
             "offsets. It is created if need be."},
    {"consumer", FIELD(consumer_name), .type = SETTING_TEXT, .value_name = "NAME",
     .help = "Store offsets under this name, and go on from them, without a group."},
    {"key_separator", FIELD(key_separator), .type = SETTING_TEXT, .letter = 'K', .verbatim = true,
     .help = "Print the key and TEXT before each payload. \\t is a tab."},
};
/* clang-format on */

static enum hr_status parse_until(struct consume *consume, struct hr_error *err)
{
    if (consume->until == NULL || strcmp(consume->until, "end") == 0)
        return HR_OK;
    if (strncmp(consume->until, POSITION_CUT, strlen(POSITION_CUT)) == 0)
        return position_parse(consume->until, "--until", &consume->last, err);
    return error_set(err, HR_INVALID_ARGUMENT,
                     "--until: expected end or cut:GROUP[:EPOCH], not \"%.64s\"", consume->until);
}

static enum hr_status check(struct call *call, struct hr_error *err)
{
    struct consume *consume = call->flags;
    if (consume->group != NULL && consume->partition != SETTING_NO_NUMBER)
        return error_set(
            err, HR_INVALID_ARGUMENT,
            "a group hands out the partitions itself; with --partition, use --consumer");
    if (call->json && consume->key_separator != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--json shows the key by itself; leave out --key-separator");
    enum hr_status status = position_parse(consume->from, "--from", &consume->position, err);
    if (status == HR_OK)
        status = parse_until(consume, err);
    if (status != HR_OK)
        return status;
    return offsets_parse_owner(call, consume->group, consume->consumer_name, &consume->owner, err);
}

/* Asking for the next message makes the last one's offset due, so where offsets are stored, each
 * message is written out before that. */
static enum hr_status print(struct consume *consume, const struct hr_polled_message *message,
                            struct hr_error *err)
{
    printer_add(&consume->printer, message);
    if (!consume->stores_offsets)
        return consume->printer.pending.size < FLUSH_BYTES ? HR_OK
                                                           : printer_flush(&consume->printer, err);
    enum hr_status status = printer_flush(&consume->printer, err);
    if (status == HR_OK)
        hr_consumer_done(consume->consumer);
    return status;
}

/* Whether to wait for the server after this error. A run that is meant to end must not hang. */
static bool outlasts(struct consume *consume, const struct hr_error *error)
{
    return consume->until == NULL && command_outlasts(error, &consume->server_is_away);
}

/* HR_CANCELLED and HR_END_REACHED are good ends too. */
static enum hr_status follow(struct consume *consume, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    uint64_t left = consume->count;
    while (status == HR_OK && left > 0 && !atomic_load(&consume->stop.requested)) {
        bool has_output = consume->printer.pending.size > 0;
        const struct hr_polled_message *message;
        status = hr_consumer_next(consume->consumer, has_output ? 0 : IDLE_WAKE_US, &message, err);
        if (status == HR_OK) {
            consume->server_is_away = false;
            status = print(consume, message, err);
            left--;
        } else if (status == HR_NO_MESSAGE || outlasts(consume, err)) {
            status =
                standard_output_is_unread() ? HR_CANCELLED : printer_flush(&consume->printer, err);
        }
    }
    return status;
}

static enum hr_status open_consumer(struct call *call, struct hr_error *err)
{
    struct consume *consume = call->flags;
    consume->stores_offsets = name_is_given(&call->item);
    struct hr_cut_ref from = position_cut(&consume->position);
    struct hr_cut_ref until = position_cut(&consume->last);
    struct hr_consumer_options options = {
        .struct_size = sizeof options,
        .consumer = consume->stores_offsets ? &consume->owner : NULL,
        .from = consume->position.from,
        .position = consume->position.value,
        .stop_at_end = consume->until != NULL && until.group[0] == '\0',
        .from_cut = from.group[0] != '\0' ? &from : NULL,
        .until_cut = until.group[0] != '\0' ? &until : NULL,
        .batch_length = MIN(consume->count, BATCH_LENGTH),
        .commit = HR_COMMIT_PROCESSED,
    };
    options.one_partition = consume->partition != SETTING_NO_NUMBER;
    options.partition = options.one_partition ? (uint32_t)consume->partition : 0;
    if (options.from_cut == NULL)
        call->barrier = options.until_cut != NULL ? until.group : NULL;
    else if (options.until_cut == NULL || strcmp(from.group, until.group) == 0)
        call->barrier = from.group;
    return hr_consumer_create(call->client, call_topic(call), &options, &consume->consumer, err);
}

static enum hr_status print_all(struct call *call, struct hr_error *err)
{
    struct consume *consume = call->flags;
    consume->printer = (struct printer){.json = call->json, .escapes = isatty(STDOUT_FILENO)};
    if (consume->key_separator != NULL)
        consume->printer.separator = key_separator(consume->key_separator);
    enum hr_status status = follow(consume, err);
    if (status == HR_CANCELLED || status == HR_END_REACHED)
        status = HR_OK;

    /* Of several errors, the first is told. */
    enum hr_status flushed = printer_flush(&consume->printer, status == HR_OK ? err : NULL);
    if (status == HR_OK && flushed != HR_CANCELLED)
        status = flushed;
    buffer_free(&consume->printer.pending);
    enum hr_status closed = hr_consumer_close(consume->consumer, status == HR_OK ? err : NULL);
    if (status != HR_OK || closed == HR_OK)
        return status;
    error_prefix(err, "the last offsets may not be stored, so some messages may come again");
    return closed;
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    struct consume *consume = call->flags;
    enum hr_status status = stop_signal_open(&consume->stop, err);
    if (status != HR_OK)
        return status;
    stop_signal_interrupt_calls(&consume->stop); /* or a reader that stalls would hold it up */
    (void)signal(SIGPIPE, SIG_IGN);
    status = open_consumer(call, err);
    if (status == HR_OK)
        status = print_all(call, err);
    stop_signal_close(&consume->stop);
    return status;
}

/* clang-format off */
const struct command consume_command = {
    "consume", "STREAM/TOPIC", "Print a topic's messages, a line each, and wait for more", run,
    SYNONYMS("poll", "tail", "read"), COMMAND_FLAGS(flags, struct consume), .check = check,
    .details = "It prints payloads, or with --json whole records. With --group or --consumer, a\n"
               "message's offset is stored only after the message has been written out.\n"
               "cut:GROUP is a barrier group's newest complete cut; see `headrace barrier`.\n",
    .examples = "headrace consume shop/orders --until end\n"
                "headrace consume shop/orders --from 15m --until end --json\n"
                "headrace consume shop/orders --until cut:sales\n"
                "headrace consume shop/orders --group mailers --count 2"};
/* clang-format on */
