/* The flags and the help of `headrace bench`. */
#include "cli/bench/settings.h"

#include <inttypes.h>

#include "cli/bench/bench.h"
#include "cli/bench/sample.h"
#include "cli/commands.h"
#include "command/advice.h"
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
static const struct setting flags[] = {
    {"message_size", FIELD(message_size), .type = SETTING_SIZE, .min = 1, .max = 64000000,
     .help = "The size of each message's payload: by default 1KiB, or 100 in the background mode."},
    {"batch_size", FIELD(batch_size), "1000", .type = SETTING_COUNT, .min = 1, .max = 1000000,
     .help = "The messages in each send or poll."},
    {"connections", FIELD(connections), .type = SETTING_COUNT, .min = 1, .max = 10000,
     .help = "The connections that send or poll, by default 4. End to end, up to as many more "
             "read."},
    {"in_flight", FIELD(in_flight), .type = SETTING_COUNT, .min = 1, .max = 1000,
     .help = "The batches that each connection has under way at a time, by default one."},
    {"topic", FIELD(topic), .type = SETTING_TEXT, .value_name = "STREAM/TOPIC",
     .help = "Use this topic, and leave it. It must hold only what earlier runs with the same "
             "message and batch size have sent, and that is what consume reads."},
    {"partitions", FIELD(partitions), .type = SETTING_COUNT, .min = 1, .max = 10000,
     .help = "The partitions of the topic, by default 4. Batches go to each in turn."},
    {"durability", FIELD(durability), .type = SETTING_CHOICE,
     .choices = bench_durability_names, .optional = true,
     .help = "The topic's durability, by default `replicated`. With `persisted`, each "
             "acknowledgement waits for the disk. The topic that consume makes is always `persisted`."},
    {"duration", FIELD(duration_us), .type = SETTING_DURATION, .max = SECOND_US * 86400 * 365,
     .help = "Stop after this long. With neither this nor --bytes, a run stops after 3 seconds or "
             "2 GB written."},
    {"bytes", FIELD(bytes), .type = SETTING_SIZE,
     .help = "Stop after this much payload, rounded up to whole batches."},
    {"rate", FIELD(rate), .type = SETTING_COUNT, .max = 1000000000,
     .help = "Keep to this many messages a second instead of going flat out. Latency then counts "
             "from when each batch was due, so that a stall cannot hide."},
    {"newest", FIELD(newest), .type = SETTING_BOOL,
     .help = "Consume each partition backwards, from its newest batch."},
    {"checksums", FIELD(checksums), .type = SETTING_BOOL,
     .help = "Verify every checksum and every byte that is read back, and not only each message's "
             "offset, size and first and last bytes."},
    {"encrypt", FIELD(encrypt), .type = SETTING_BOOL,
     .help = "Give the stream a random key. The server needs encryption.key for that."},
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
    return error_set(err, HR_INVALID_ARGUMENT, "unknown mode \"%.40s\"; %s", word,
                     nearest_hint(&nearest, "\"", "\"").text);
}

static enum hr_status check_mode(const struct bench_settings *settings, struct hr_error *err)
{
    bool shapes_load = settings->connections != 0 || settings->in_flight != 0 ||
                       settings->rate != 0 || settings->checksums;
    if (settings->mode == BENCH_BACKGROUND && shapes_load)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "background runs one producer flat out; leave out --connections, "
                         "--in-flight, --rate and --checksums");
    if (settings->mode == BENCH_CONSUME && settings->durability == BENCH_REPLICATED)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "consume always stores as persisted, so that no writeback runs beside its "
                         "reads; leave out --durability");
    if (settings->mode != BENCH_CONSUME && settings->newest)
        return error_set(err, HR_INVALID_ARGUMENT, "--newest is for the mode consume");
    return HR_OK;
}

static enum hr_status check_rate(const struct bench_settings *settings, struct hr_error *err)
{
    uint64_t duration_us = settings->duration_us;
    if (duration_us == 0 && settings->bytes == 0)
        duration_us = BENCH_DEFAULT_DURATION_US;
    if (settings->rate == 0 || duration_us == 0 ||
        settings->batch_size * SECOND_US / settings->rate <= duration_us)
        return HR_OK;
    return error_set(err, HR_INVALID_ARGUMENT,
                     "at this --rate one batch of %" PRIu64
                     " takes longer than the run; lower --batch-size or raise --duration",
                     settings->batch_size);
}

static enum hr_status check_topic(struct call *call, struct hr_error *err)
{
    const struct bench_settings *settings = call->flags;
    if (settings->partitions != 0 || settings->durability != SETTING_NO_CHOICE || settings->encrypt)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "--topic is used as it is; leave out --partitions, --durability and "
                         "--encrypt");
    enum hr_status status = name_parse_path(settings->topic, &call->stream, &call->topic, err);
    if (status == HR_OK && !name_is_given(&call->topic))
        return error_set(err, HR_INVALID_ARGUMENT, "--topic takes STREAM/TOPIC");
    return status;
}

static void fill_defaults(struct bench_settings *settings)
{
    bool is_background = settings->mode == BENCH_BACKGROUND;
    if (settings->message_size == 0)
        settings->message_size = is_background ? 100 : KIB;
    if (settings->connections == 0)
        settings->connections = is_background ? 1 : 4;
    if (settings->partitions == 0)
        settings->partitions = 4;
    settings->in_flight = MAX(settings->in_flight, 1U);
    if (settings->durability == SETTING_NO_CHOICE)
        settings->durability = settings->mode == BENCH_CONSUME ? BENCH_PERSISTED : BENCH_REPLICATED;
}

/* Only the library knows exactly what fits into a batch. */
static enum hr_status check_size(const struct bench_settings *settings, struct hr_error *err)
{
    struct sample trial;
    enum hr_status status =
        sample_build(&trial, (size_t)settings->message_size, (uint32_t)settings->batch_size, err);
    sample_free(&trial);
    if (status != HR_TOO_LARGE)
        return status;
    advice_add(err, "lower --batch-size or --message-size");
    err->status = HR_INVALID_ARGUMENT;
    return HR_INVALID_ARGUMENT;
}

static enum hr_status check(struct call *call, struct hr_error *err)
{
    struct bench_settings *settings = call->flags;
    const char *mode = call->operands[0];
    settings->mode = BENCH_END_TO_END;
    enum hr_status status = mode != NULL ? parse_mode(mode, &settings->mode, err) : HR_OK;
    if (status == HR_OK && settings->topic != NULL)
        status = check_topic(call, err);
    if (status == HR_OK)
        status = check_mode(settings, err);
    if (status == HR_OK)
        status = check_rate(settings, err);
    fill_defaults(settings);
    return status == HR_OK ? check_size(settings, err) : status;
}

/* clang-format off */
const struct command bench_command = {
    "bench", "[MODE]", "Measure a server's throughput and latency", bench_perform,
    COMMAND_FLAGS(flags, struct bench_settings), .check = check,
    .details = "Without --topic, it works in a stream of its own, which it deletes afterwards.\n"
               "The modes are:\n"
               "\n"
               "  produce     Send batches. Latency is until the acknowledgement.\n"
               "  consume     Poll over and over: the --topic, or up to 1 GB that it stores first.\n"
               "  end-to-end  Send batches and poll for them at the same time (the default).\n"
               "              Latency is until a batch is both acknowledged and read.\n"
               "  background  Call the C library's background producer once for each message,\n"
               "              shut it down, and check that the topic holds them all.\n",
    .examples = "headrace bench\n"
                "headrace bench produce --durability persisted --bytes 500MB\n"
                "headrace bench background --duration 5s\n"
                "headrace bench consume --connections 2 --json\n"
                "headrace bench --message-size 100 --batch-size 1 --rate 5000 --duration 10s"};
/* clang-format on */
