#include "cli/bench/background.h"

#include <inttypes.h>

#include "base/clock.h"

static enum hr_status send_sample(struct hr_producer *producer, const struct sample *sample,
                                  struct hr_error *err)
{
    struct hr_message message = {.struct_size = sizeof message,
                                 .payload_size = sample->message_size};
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < sample->count && status == HR_OK; i++) {
        message.payload = sample->payloads + i * sample->message_size;
        status = hr_producer_send(producer, &message, 1, NULL, NULL, err);
    }
    return status;
}

static enum hr_status check_stored(const struct bench_stage *stage, uint64_t sent,
                                   struct hr_error *err)
{
    const struct hr_topic_info *topic;
    enum hr_status status = hr_topic_get(stage->clients[0], stage->topic, &topic, err);
    if (status != HR_OK)
        return status;
    uint64_t arrived =
        topic->message_count - MIN(topic->message_count, bench_stored_messages(stage));
    if (arrived != sent)
        status = error_set(err, HR_DAMAGED,
                           "%" PRIu64 " messages were acknowledged, but the topic holds %" PRIu64,
                           sent, arrived);
    hr_info_free(topic);
    return status;
}

struct outcome {
    atomic_bool has_failed;
    struct hr_error error; /* the first; written before `has_failed` */
};

static void on_failure(void *context, const struct hr_failure *failure)
{
    struct outcome *outcome = context;
    if (!atomic_load(&outcome->has_failed))
        outcome->error = failure->error;
    atomic_store(&outcome->has_failed, true);
}

enum hr_status bench_background(const struct bench_stage *stage, struct bench_plan plan,
                                struct bench_result *out, struct hr_error *err)
{
    struct outcome outcome = {0};
    /* All else is left as an application would find it. */
    struct hr_producer_options options = {.struct_size = sizeof options,
                                          .mode = HR_PRODUCER_BACKGROUND,
                                          .batch_length = stage->sample.count,
                                          .on_failure = on_failure,
                                          .context = &outcome};
    struct hr_producer *producer;
    enum hr_status status =
        hr_producer_create(stage->clients[0], stage->topic, &options, &producer, err);
    if (status != HR_OK)
        return status;

    *out = (struct bench_result){.start_time_us = clock_wall_us()};
    uint64_t started_us = clock_steady_us();
    do {
        status = atomic_load(&stage->stop->requested) ? error_set(err, HR_CANCELLED, "interrupted")
                                                      : send_sample(producer, &stage->sample, err);
        out->batches++;
    } while (status == HR_OK && !atomic_load(&outcome.has_failed) && out->batches != plan.batches &&
             (plan.duration_us == 0 || clock_steady_us() - started_us < plan.duration_us));
    if (status == HR_OK && !atomic_load(&outcome.has_failed))
        status = hr_producer_shutdown(producer, NULL, err);
    out->elapsed_us = clock_steady_us() - started_us;
    hr_producer_free(producer);

    if (status == HR_OK && atomic_load(&outcome.has_failed)) {
        *err = outcome.error;
        return err->status;
    }
    return status == HR_OK ? check_stored(stage, out->batches * stage->sample.count, err) : status;
}
