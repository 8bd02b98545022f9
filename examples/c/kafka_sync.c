/* Prints the records of the partitions that one Kafka broker leads, until a signal. It needs no
 * Headrace server. A consumer group remembers what has been printed, for the next run and for
 * whichever of these programs sits beside a partition's next leader.
 *
 *     cc kafka_sync.c $(pkg-config --cflags --libs headrace-kafka-sync) -o kafka_sync
 *     ./kafka_sync localhost:9092 my-group 'orders.*'
 */
#include <headrace/kafka_sync.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): for the signal handler */
static volatile sig_atomic_t is_stopping;

static void on_signal(int number)
{
    (void)number;
    is_stopping = 1;
}

static bool on_record(void *context, const struct hr_kafka_sync_partition *partition,
                      const struct hr_kafka_sync_record *record)
{
    struct hr_kafka_sync *const *sync = context;
    const char *value = record->value != NULL ? record->value : "";
    if (printf("%s/%" PRIu32 " %" PRIu64 " %.*s\n", partition->topic, partition->id, record->offset,
               (int)record->value_size, value) < 0 ||
        fflush(stdout) != 0)
        return false;
    /* Only now, so that a crash can repeat a record but never lose one. */
    return hr_kafka_sync_mark(*sync, partition->topic, partition->id, record->offset, NULL) ==
           HR_OK;
}

static void on_changed(void *context, const struct hr_kafka_sync_partition *added,
                       const struct hr_kafka_sync_partition *removed)
{
    (void)context;
    for (; added != NULL; added = added->next)
        (void)fprintf(stderr, "added %s/%" PRIu32 "\n", added->topic, added->id);
    for (; removed != NULL; removed = removed->next)
        (void)fprintf(stderr, "removed %s/%" PRIu32 "\n", removed->topic, removed->id);
}

static void on_log(void *context, enum hr_kafka_sync_level level, const char *line)
{
    (void)context;
    if (level >= HR_KAFKA_SYNC_WARNING)
        (void)fprintf(stderr, "%s\n", line);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void)fputs("usage: kafka_sync BROKER GROUP [GLOB]...\n", stderr);
        return 2;
    }
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);

    struct hr_kafka_sync *sync = NULL;
    struct hr_kafka_sync_options options = {
        .struct_size = sizeof options,
        .broker = argv[1],
        .group = argv[2],
        .include = (const char *const *)argv + 3,
        .context = &sync,
        .record = on_record,
        .changed = on_changed,
        .log = on_log,
    };
    struct hr_error err;
    enum hr_status status = hr_kafka_sync_open(&options, &sync, &err);
    while (status == HR_OK && !is_stopping)
        status = hr_kafka_sync_poll(sync, 100000, &err);
    enum hr_status closed = hr_kafka_sync_close(sync, status == HR_OK ? &err : NULL);
    if (status == HR_OK && closed == HR_OK)
        return 0;
    (void)fprintf(stderr, "kafka_sync: %s\n", err.message);
    return 1;
}
