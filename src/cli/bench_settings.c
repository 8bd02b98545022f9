#include "cli/bench_settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/nearest.h"

#define FIELD(name) offsetof(struct bench_settings, name)

const char *const bench_mode_names[] = {
    [BENCH_PRODUCE] = "produce",
    [BENCH_CONSUME] = "consume",
    [BENCH_END_TO_END] = "end-to-end",
    [BENCH_BACKGROUND] = "background",
    NULL,
};

const char *const bench_durability_names[] = {
    [BENCH_REPLICATED] = "replicated",
    [BENCH_PERSISTED] = "persisted",
    NULL,
};

/* clang-format off */
static const struct setting rows[] = {
    CONNECTION_SETTINGS,
    {"message_size", FIELD(message_size), .type = SETTING_SIZE, .min = 1, .max = 64000000,
     .help = "The size of each message's payload: by default 1KiB, or 100 in the background mode."},
    {"batch_size", FIELD(batch_size), "1000", .type = SETTING_COUNT, .min = 1, .max = 1000000,
     .help = "The messages in each send or poll."},
    {"connections", FIELD(connections), "4", .type = SETTING_COUNT, .min = 1, .max = 10000,
     .help = "The connections that send or poll. End to end, up to as many more read."},
    {"in_flight", FIELD(in_flight), "1", .type = SETTING_COUNT, .min = 1, .max = 1000,
     .help = "The batches that each connection has under way at a time."},
    {"partitions", FIELD(partitions), "4", .type = SETTING_COUNT, .min = 1, .max = 1000,
     .help = "The partitions of the topic. Batches go to each in turn."},
    {"durability", FIELD(durability), "replicated", .type = SETTING_CHOICE,
     .choices = bench_durability_names,
     .help = "The topic's durability. With `persisted`, each acknowledgement waits for the disk. "
             "The consume mode is always `persisted`."},
    {"duration", FIELD(duration_us), .type = SETTING_DURATION, .max = SECOND_US * 86400 * 365,
     .help = "Stop after this long. With neither this nor --bytes, a run stops after 3 seconds or "
             "2 GB written."},
    {"bytes", FIELD(bytes), .type = SETTING_SIZE,
     .help = "Stop after this much payload, rounded up to whole batches."},
    {"rate", FIELD(rate), .type = SETTING_COUNT, .max = 1000000000,
     .help = "Keep to this many messages a second instead of going flat out. Latency then counts "
             "from when each batch was due, so that a stall cannot hide."},
    {"checksums", FIELD(checksums), "false", .type = SETTING_BOOL,
     .help = "Verify every checksum and every byte that is read back, and not only each message's "
             "offset, size and first and last bytes."},
    {"json", FIELD(json), "false", .type = SETTING_BOOL,
     .help = "Print the result as one line of JSON."},
};
/* clang-format on */

static enum hr_status parse_mode(const char *word, unsigned *out, struct hr_error *err)
{
    struct nearest nearest = {.typed = word};
    for (*out = 0; bench_mode_names[*out] != NULL; ++*out) {
        if (strcmp(word, bench_mode_names[*out]) == 0)
            return HR_OK;
        nearest_offer(&nearest, bench_mode_names[*out]);
    }
    /* It is not repeated, as it may be a URL with a password. */
    if (strchr(word, ':') != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "the server's URL must follow --url");
    return error_set(err, HR_INVALID_ARGUMENT, "unknown mode \"%.40s\"; %s", word,
                     nearest_hint(&nearest, "\"", "\"").text);
}

static enum hr_status refuse(const struct settings_loader *loader, const char *key,
                             const char *reason, struct hr_error *err)
{
    error_format(err, HR_INVALID_ARGUMENT, "%s; leave this setting out", reason);
    settings_blame(loader, key, err);
    return HR_INVALID_ARGUMENT;
}

static enum hr_status finish_background(const struct settings_loader *loader,
                                        struct bench_settings *settings, struct hr_error *err)
{
    static const char *const unused[] = {"connections", "in_flight", "rate", "checksums"};
    for (size_t i = 0; i < ARRAY_LENGTH(unused); i++)
        if (settings_was_given(loader, unused[i]))
            return refuse(loader, unused[i], "background runs one producer flat out", err);
    settings->connections = 1;
    return HR_OK;
}

static enum hr_status finish(const struct settings_loader *loader, void *values,
                             struct hr_error *err)
{
    struct bench_settings *settings = values;
    const char **operands = settings->operands;
    if (operands[0] != NULL && parse_mode(operands[0], &settings->mode, err) != HR_OK)
        return HR_INVALID_ARGUMENT;
    if (operands[0] != NULL && operands[1] != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "too many arguments; see headrace bench --help");
    if (settings->message_size == 0)
        settings->message_size = settings->mode == BENCH_BACKGROUND ? 100 : KIB;
    if (settings->mode == BENCH_BACKGROUND)
        return finish_background(loader, settings, err);
    if (settings->mode != BENCH_CONSUME)
        return HR_OK;
    if (settings->durability != BENCH_PERSISTED && settings_was_given(loader, "durability"))
        return refuse(
            loader, "durability",
            "consume always stores as persisted, so that no writeback runs beside its reads", err);
    settings->durability = BENCH_PERSISTED;
    return HR_OK;
}

const struct settings_table bench_settings_table = {
    .command = "headrace bench [MODE]",
    .summary = "Measure a running server, in a stream of its own that is deleted afterwards.\n"
               "\n"
               "The modes are:\n"
               "  produce     Send batches. Latency is until the acknowledgement.\n"
               "  consume     Store up to 1 GB as `persisted`, then poll it over and over.\n"
               "  end-to-end  Send batches and poll for them at the same time (the default).\n"
               "              Latency is until a batch is both acknowledged and read.\n"
               "  background  Call the C library's background producer once for each message,\n"
               "              shut it down, and check that the topic holds them all.",
    .rows = rows,
    .row_count = ARRAY_LENGTH(rows),
    .finish = finish,
};

enum hr_status bench_settings_load(char *const *arguments, struct bench_settings *out,
                                   enum settings_request *request, struct hr_error *err)
{
    size_t count = 0;
    while (arguments[count] != NULL)
        count++;
    const char **operands = calloc(count + 1, sizeof(char *));
    if (operands == NULL)
        return error_no_memory(err);
    *out = (struct bench_settings){.mode = BENCH_END_TO_END, .operands = operands};
    /* The server's own variables are often set in the same shell, and deserve no warning. */
    struct logger quiet = {.level = LOGGER_ERROR, .fd = STDERR_FILENO};
    struct settings_input input = {arguments, environ, &quiet, operands};
    enum hr_status status = settings_load(&bench_settings_table, &input, out, request, err);
    out->operands = NULL;
    free(operands);
    return status;
}

void bench_settings_print_help(FILE *out)
{
    settings_print_help(&bench_settings_table, out);
    (void)fputs("\nExamples:\n\n"
                "  headrace bench\n"
                "  headrace bench produce --durability persisted --bytes 500MB\n"
                "  headrace bench background --duration 5s\n"
                "  headrace bench consume --url iggy://USER:PASSWORD@HOST:8090 --json\n"
                "  headrace bench --message-size 100 --batch-size 1 --rate 5000 --duration 10s\n",
                out);
}
