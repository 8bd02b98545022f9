#include "cli/sender.h"

#include <errno.h>

#define BUFFER_BYTES (64 * MIB) /* holds the largest message */
#define GROUP_BYTES_MAX MIB     /* unless it has only one message */
#define HEADER_BYTES_MAX (2 * (5 + UINT8_MAX))

static void note_failure(struct sender *sender, const struct hr_error *error)
{
    pthread_mutex_lock(&sender->lock);
    if (!atomic_load(&sender->has_failed)) {
        sender->failure = *error;
        atomic_store(&sender->has_failed, true);
        sem_post(&sender->settled);
    }
    pthread_mutex_unlock(&sender->lock);
}

static void on_failure(void *context, const struct hr_failure *failure)
{
    struct sender *sender = context;
    uint32_t count = hr_polled_count(failure->messages);
    sender->failed_count += count;
    sender->uncertain_count += failure->is_uncertain ? count : 0;
    note_failure(sender, &failure->error);
}

enum hr_status sender_open(struct sender *sender, struct hr_client *client,
                           struct hr_topic_ref topic, struct hr_producer_options options,
                           struct key_headers *headers, const char *key, struct hr_error *err)
{
    *sender = (struct sender){.headers = headers,
                              .header_count = key != NULL ? headers->keyed_count : headers->count,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (key != NULL)
        key_headers_set(headers, bytes_of_text(key));
    options.struct_size = sizeof options;
    options.mode = HR_PRODUCER_BACKGROUND;
    options.batch_length = HR_UNLIMITED;
    options.max_buffer_size = BUFFER_BYTES;
    options.on_failure = on_failure;
    options.context = sender;
    enum hr_status status = hr_producer_create(client, topic, &options, &sender->producer, err);
    if (status == HR_OK)
        sem_init(&sender->settled, 0, 0);
    return status;
}

static void submit(struct sender *sender, const struct hr_message *messages, size_t count,
                   const struct hr_producer_send_options *options)
{
    struct hr_error error;
    if (atomic_load(&sender->has_failed)) {
        sender->refused_count += count;
    } else if (hr_producer_send(sender->producer, messages, count, options, NULL, &error) !=
               HR_OK) {
        sender->refused_count += count;
        note_failure(sender, &error);
    }
}

void sender_pass_on(struct sender *sender)
{
    if (sender->group_size > 0)
        submit(sender, sender->group, sender->group_size, NULL);
    sender->group_size = sender->group_bytes = 0;
}

static struct hr_message count_message(struct sender *sender, struct bytes payload)
{
    sender->count++;
    sender->bytes += payload.size;
    return (struct hr_message){.struct_size = sizeof(struct hr_message),
                               .payload = payload.data,
                               .payload_size = payload.size,
                               .headers = sender->headers->pairs,
                               .header_count = sender->header_count};
}

void sender_add(struct sender *sender, struct bytes payload)
{
    size_t most = payload.size + sender->header_count * HEADER_BYTES_MAX;
    if (sender->group_size == SENDER_GROUP_MAX || sender->group_bytes + most > GROUP_BYTES_MAX)
        sender_pass_on(sender);
    sender->group[sender->group_size++] = count_message(sender, payload);
    sender->group_bytes += most;
}

void sender_add_keyed(struct sender *sender, struct bytes key, bool routes, struct bytes payload)
{
    sender_pass_on(sender);
    struct hr_message message = count_message(sender, payload);
    key_headers_set(sender->headers, key);
    message.header_count = sender->headers->keyed_count;
    struct hr_send_options route = {.struct_size = sizeof route,
                                    .partitioning = HR_PARTITIONING_BY_KEY,
                                    .key = key.data,
                                    .key_size = key.size};
    struct hr_producer_send_options options = {.struct_size = sizeof options,
                                               .partitioning = &route};
    submit(sender, &message, 1, routes ? &options : NULL);
}

static void on_shut_down(void *context, struct hr_report *report)
{
    struct sender *sender = context;
    if (report->error != NULL)
        note_failure(sender, report->error);
    hr_report_free(report);
    sem_post(&sender->settled);
}

enum hr_status sender_finish(struct sender *sender, struct hr_error *err)
{
    sender_pass_on(sender);
    struct hr_error error;
    if (hr_producer_shutdown_async(sender->producer, on_shut_down, sender, &error) != HR_OK)
        note_failure(sender, &error);
    while (sem_wait(&sender->settled) != 0 && errno == EINTR)
        continue;
    hr_producer_free(sender->producer);
    sem_destroy(&sender->settled);
    sender->failed_count += sender->refused_count;
    if (!atomic_load(&sender->has_failed))
        return HR_OK;
    *err = sender->failure;
    return err->status;
}
