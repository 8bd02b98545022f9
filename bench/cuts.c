/* Times what cuts cost writers. It needs an empty server, and prints its figures as JSON.
 *
 * Usage: cuts URL PARTITIONS CUTS ROUNDS SECONDS MESSAGE_BYTES
 *
 * First one writer makes small sends through CUTS cuts, and through as many spells without. Then in
 * each round several send batches for SECONDS with a cut in the middle of each, and as long
 * without.
 */
#include <headrace/headrace.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NAME "bench"

enum {
    WRITERS = 4,
    BATCH_LENGTH = 100,
    MESSAGE_BYTES_MAX = 1024,
    SMALL_BYTES = 100,
    SECOND_US = 1000000,
    CAPTURE_US = 5000, /* a cut's point is fixed well within this; the rest is for the disk */
    PAUSE_US = 50000,
    SENDS_MAX = 1 << 24,
};

struct plan {
    const char *url;
    struct hr_client *client; /* takes the cuts */
    uint32_t partitions;
    size_t cuts, rounds, seconds, message_bytes;
};

struct span {
    uint64_t began_us, ended_us;
};

struct writer {
    pthread_t thread;
    struct hr_client *client;
    struct hr_batch *batch;
    uint32_t partitions, first_partition;
    atomic_bool stops;
    struct span *sends; /* or NULL, if they are only counted */
    size_t send_count;
};

static uint64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_US + (uint64_t)now.tv_nsec / 1000;
}

static void sleep_until(uint64_t us)
{
    struct timespec time = {(time_t)(us / SECOND_US), (long)(us % SECOND_US) * 1000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void insist(bool is_well, const char *fault)
{
    if (is_well)
        return;
    (void)fprintf(stderr, "cuts: %s\n", fault);
    _Exit(EXIT_FAILURE);
}

static void require(enum hr_status status, const struct hr_error *err)
{
    insist(status == HR_OK, err->message);
}

static void send_to(const struct writer *writer, size_t turn)
{
    struct hr_error err;
    struct hr_send_options options = {.struct_size = sizeof options,
                                      .partitioning = HR_PARTITIONING_BY_ID,
                                      .partition = (uint32_t)(turn % writer->partitions)};
    require(
        hr_send(writer->client, hr_topic_by_name(NAME, NAME), &options, writer->batch, NULL, &err),
        &err);
}

static void *write_on(void *context)
{
    struct writer *writer = context;
    for (; !atomic_load(&writer->stops); writer->send_count++) {
        uint64_t began_us = now_us();
        send_to(writer, writer->first_partition + writer->send_count);
        insist(writer->sends == NULL || writer->send_count < SENDS_MAX, "the run is too long");
        if (writer->sends != NULL)
            writer->sends[writer->send_count] = (struct span){began_us, now_us()};
    }
    return NULL;
}

static void writer_open(struct writer *writer, const struct plan *plan, size_t length, size_t size)
{
    static const char payload[MESSAGE_BYTES_MAX];
    struct hr_error err;
    struct hr_message message = {
        .struct_size = sizeof message, .payload = payload, .payload_size = size};
    writer->partitions = plan->partitions;
    require(hr_client_connect(plan->url, NULL, &writer->client, &err), &err);
    require(hr_batch_create(&writer->batch, &err), &err);
    for (size_t i = 0; i < length; i++)
        require(hr_batch_add(writer->batch, &message, &err), &err);
}

static void writer_start(struct writer *writer)
{
    insist(pthread_create(&writer->thread, NULL, write_on, writer) == 0, "cannot start a thread");
}

static void writer_close(struct writer *writer)
{
    atomic_store(&writer->stops, true);
    pthread_join(writer->thread, NULL);
    hr_batch_free(writer->batch);
    hr_client_close(writer->client);
}

/* Returns how many messages are inside it. */
static uint64_t cut(struct hr_client *client)
{
    struct hr_error err;
    const struct hr_cut_info *info = NULL;
    require(hr_barrier_trigger(client, NAME, &info, &err), &err);
    insist(info->is_complete, "a cut is partial");
    uint64_t count = 0;
    for (const struct hr_cut_partition_info *each = info->topics->partitions; each != NULL;
         each = each->next)
        count += each->offset;
    hr_info_free(info);
    return count;
}

/* So that no timed send creates a file, and no timed cut is the first. */
static uint64_t warm_up(struct hr_client *client, const struct writer *writer)
{
    for (size_t turn = 0; turn < writer->partitions; turn++)
        send_to(writer, turn);
    return cut(client);
}

/* Prints, for each of the spells, the longest send that overlaps its first `limit_us`. */
static void print_longest(const char *key, const struct writer *writer, const struct span *spells,
                          size_t count, uint64_t limit_us)
{
    (void)printf("\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        uint64_t longest_us = 0;
        for (const struct span *send = writer->sends; send < writer->sends + writer->send_count;
             send++)
            if (send->ended_us >= spells[i].began_us && send->began_us <= spells[i].ended_us &&
                send->began_us <= spells[i].began_us + limit_us &&
                send->ended_us - send->began_us > longest_us)
                longest_us = send->ended_us - send->began_us;
        (void)printf("%s%" PRIu64, i > 0 ? "," : "", longest_us);
    }
    (void)printf("],");
}

static void time_waits(const struct plan *plan)
{
    struct hr_client *client = plan->client;
    size_t count = plan->cuts;
    struct writer writer = {.sends = calloc(SENDS_MAX, sizeof(struct span))};
    struct span *cuts = calloc(2 * count, sizeof *cuts);
    insist(writer.sends != NULL && cuts != NULL, "out of memory");
    struct span *lulls = cuts + count;
    writer_open(&writer, plan, 1, SMALL_BYTES);
    uint64_t before = warm_up(client, &writer);
    writer_start(&writer);
    for (size_t i = 0; i < count; i++) {
        sleep_until(now_us() + PAUSE_US);
        cuts[i].began_us = now_us();
        cut(client);
        cuts[i].ended_us = now_us();
        lulls[i] = (struct span){cuts[i].ended_us + PAUSE_US,
                                 2 * cuts[i].ended_us - cuts[i].began_us + PAUSE_US};
        sleep_until(lulls[i].ended_us);
    }
    writer_close(&writer);
    insist(cut(client) == before + writer.send_count, "the last cut lacks messages");

    print_longest("capture_us", &writer, cuts, count, CAPTURE_US);
    print_longest("plain_capture_us", &writer, lulls, count, CAPTURE_US);
    print_longest("whole_us", &writer, cuts, count, UINT32_MAX);
    print_longest("plain_whole_us", &writer, lulls, count, UINT32_MAX);
    (void)printf("\"trigger_us\":[");
    for (size_t i = 0; i < count; i++)
        (void)printf("%s%" PRIu64, i > 0 ? "," : "", cuts[i].ended_us - cuts[i].began_us);
    (void)printf("],");
    free(cuts);
    free(writer.sends);
}

/* Returns MB/s. It begins and ends with a cut, so no run has to sync what another has written. */
static double time_writes(const struct plan *plan, bool with_cuts)
{
    struct writer writers[WRITERS] = {0};
    for (uint32_t i = 0; i < WRITERS; i++) {
        writers[i].first_partition = i * plan->partitions / WRITERS;
        writer_open(&writers[i], plan, BATCH_LENGTH, plan->message_bytes);
    }
    uint64_t before = cut(plan->client);
    uint64_t began_us = now_us();
    for (size_t i = 0; i < WRITERS; i++)
        writer_start(&writers[i]);
    for (size_t second = 0; with_cuts && second < plan->seconds; second++) {
        sleep_until(began_us + second * SECOND_US + SECOND_US / 2);
        cut(plan->client);
    }
    sleep_until(began_us + plan->seconds * SECOND_US);
    uint64_t elapsed_us = now_us() - began_us;
    uint64_t count = 0;
    for (size_t i = 0; i < WRITERS; i++)
        atomic_store(&writers[i].stops, true);
    for (size_t i = 0; i < WRITERS; i++) {
        writer_close(&writers[i]);
        count += writers[i].send_count * BATCH_LENGTH;
    }
    insist(cut(plan->client) == before + count, "the last cut lacks messages");
    return (double)(count * plan->message_bytes) / (double)elapsed_us;
}

static void time_rounds(const struct plan *plan)
{
    (void)printf("\"rounds\":[");
    for (size_t round = 0; round < plan->rounds; round++) {
        double rates[2];
        bool cuts_first = round % 2 == 0;
        rates[cuts_first] = time_writes(plan, cuts_first);
        rates[!cuts_first] = time_writes(plan, !cuts_first);
        (void)printf("%s[%.3f,%.3f]", round > 0 ? "," : "", rates[true], rates[false]);
    }
    (void)printf("]");
}

static uint32_t number_of(const char *text, uint32_t most)
{
    unsigned long number = strtoul(text, NULL, 10);
    insist(number > 0 && number <= most, "a number is out of range");
    return (uint32_t)number;
}

int main(int argc, char **argv)
{
    insist(argc == 7, "the arguments are URL PARTITIONS CUTS ROUNDS SECONDS MESSAGE_BYTES");
    struct plan plan = {.url = argv[1],
                        .partitions = number_of(argv[2], UINT16_MAX),
                        .cuts = number_of(argv[3], UINT16_MAX),
                        .rounds = number_of(argv[4], UINT16_MAX),
                        .seconds = number_of(argv[5], UINT16_MAX),
                        .message_bytes = number_of(argv[6], MESSAGE_BYTES_MAX)};
    struct hr_error err;
    struct hr_topic_ref topic = hr_topic_by_name(NAME, NAME);
    struct hr_topic_options options = {.struct_size = sizeof options,
                                       .partition_count = plan.partitions};
    require(hr_client_connect(plan.url, NULL, &plan.client, &err), &err);
    require(hr_stream_create(plan.client, NAME, NULL, NULL, &err), &err);
    require(hr_topic_create(plan.client, topic.stream, NAME, &options, NULL, &err), &err);
    require(hr_barrier_define(plan.client, NAME, &topic, 1, NULL, NULL, &err), &err);
    (void)printf("{");
    time_waits(&plan);
    time_rounds(&plan);
    (void)puts("}");
    hr_client_close(plan.client);
    return EXIT_SUCCESS;
}
