/* The producer's part on its callers' threads: sends, flushes and shutdowns. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/errors.h"
#include "client/producer/internal.h"
#include "model/iggy_batch.h"

enum {
    MESSAGE_COST = 64,
    IDLE_DESTINATIONS_MAX = 1024,
    COPIED_UNDER_LOCK_MAX = MIB, /* a larger send is packed first, and queued as a whole */
};

/* A send whose arguments have been checked. */
struct order {
    struct messages messages;
    struct bytes key; /* of its destination; empty for the producer's own */
    uint8_t key_storage[DESTINATION_KEY_BYTES_MAX];
    uint64_t cost;
};

static enum hr_status read_options(const struct hr_producer_send_options *given,
                                   struct order *order, struct hr_error *err)
{
    struct hr_producer_send_options options;
    enum hr_status status = argument_read_struct(&options, sizeof options, given, err);
    if (status == HR_OK && options.partitioning != NULL) {
        struct partitioning partitioning;
        status = message_read_partitioning(options.partitioning, &partitioning, err);
        if (status == HR_OK)
            order->messages.route = route_of(partitioning);
    }
    if (status == HR_OK && options.topic != NULL) {
        struct reference stream;
        struct reference topic;
        status = argument_read_topic(*options.topic, &stream, &topic, err);
        if (status == HR_OK)
            order->key = destination_key(stream, topic, order->key_storage);
    }
    return status;
}

static enum hr_status read_order(const struct hr_producer *producer, const struct hr_message *given,
                                 size_t count, const struct hr_producer_send_options *options,
                                 struct order *out, struct hr_error *err)
{
    if (producer == NULL)
        return error_null_argument(err);
    enum hr_status status = messages_read(given, count, &out->messages, err);
    if (status != HR_OK)
        return status;
    out->messages.route = producer->route;
    out->key.size = 0;
    if (options != NULL)
        status = read_options(options, out, err);
    out->cost = (out->key.size > 0 ? out->key.size + 2 : producer->home->send_cost) +
                out->messages.frame_bytes + count * (MESSAGE_COST - IGGY_MESSAGE_HEADER_BYTES);
    return status;
}

/* Destinations. */

/* Needs the lock. Takes a reference. NULL if out of memory. */
static struct destination *find_destination(struct hr_producer *producer, struct bytes key)
{
    struct destination *destination = producer->home;
    if (key.size > 0) {
        struct map_entry *entry = map_find(&producer->destinations, key);
        destination =
            entry != NULL ? CONTAINER_OF(entry, struct destination, entry) : destination_new(key);
        if (entry == NULL && destination != NULL &&
            !map_add(&producer->destinations, &destination->entry,
                     (struct bytes){destination->key, key.size})) {
            free(destination);
            destination = NULL;
        }
    }
    if (destination != NULL)
        destination->references++;
    return destination;
}

void producer_release_destination(struct hr_producer *producer, struct destination *destination,
                                  size_t count)
{
    destination->references -= count;
    if (destination->references == 0 &&
        map_count(&producer->destinations) > IDLE_DESTINATIONS_MAX) {
        map_remove(&producer->destinations, &destination->entry);
        free(destination);
    }
}

/* The buffer. These need the lock. */

bool producer_has_room(const struct hr_producer *producer, uint64_t cost)
{
    return cost <= producer->options.max_buffer_size - producer->buffered_cost;
}

static enum hr_status refuse(struct hr_error *err, enum hr_status status, const char *reason)
{
    error_format(err, status, "send: %s", reason);
    if (status != HR_WOULD_BLOCK)
        error_add_code(err, status);
    return status;
}

/* HR_WOULD_BLOCK if the send has to wait for room. */
static enum hr_status check_admission(const struct hr_producer *producer, const struct order *order,
                                      struct hr_error *err)
{
    if (producer->is_closed)
        return refuse(err, HR_PRODUCER_CLOSED, "the producer has been shut down");
    if (order->messages.count == 0 || producer->options.mode == HR_PRODUCER_DIRECT)
        return HR_OK;
    if (order->cost > MIN(producer->options.max_buffer_size, UINT32_MAX))
        return refuse(err, HR_BUFFER_FULL, "it is larger than the whole buffer (max_buffer_size)");
    if (producer_has_room(producer, order->cost) && list_is_empty(&producer->sends))
        return HR_OK;
    bool waits = producer->options.backpressure != HR_BACKPRESSURE_FAIL;
    return refuse(err, waits ? HR_WOULD_BLOCK : HR_BUFFER_FULL,
                  "the buffer is full (max_buffer_size)");
}

static void add_parcel(struct hr_producer *producer, struct shard *shard, struct parcel *parcel,
                       struct destination *destination)
{
    parcel->destination = destination;
    destination->references++;
    parcel->number = ++producer->last_number;
    shard_add(shard, parcel);
}

static void charge(struct hr_producer *producer, struct shard *shard, struct parcel *parcel,
                   uint64_t cost)
{
    parcel->cost += cost;
    producer->buffered_cost += cost;
    if (shards_count_send(&producer->shards, shard, cost))
        producer_wake(producer);
}

static void add_parcels(struct hr_producer *producer, struct list *parcels,
                        struct destination *destination, uint64_t cost)
{
    struct shard *shard = shards_choose(&producer->shards, destination);
    struct parcel *last = parcel_of(parcels->previous);
    for (struct list *link; (link = list_shift(parcels)) != NULL;)
        add_parcel(producer, shard, parcel_of(link), destination);
    charge(producer, shard, last, cost);
}

void producer_admit(struct hr_producer *producer, struct call *call)
{
    add_parcels(producer, &call->parcels, call->destination, call->cost);
    call_finish(producer, call, NULL);
}

static bool copy_into_shard(struct hr_producer *producer, const struct order *order,
                            struct destination *destination)
{
    struct shard *shard = shards_choose(&producer->shards, destination);
    struct parcel *open = shard_open_parcel(shard, destination, order->messages.frame_bytes);
    struct parcel *parcel = open != NULL ? open : parcel_new(shard->size_hint);
    if (parcel == NULL)
        return false;
    if (!parcel_add(parcel, &order->messages, &producer->next_id)) {
        if (open == NULL)
            parcel_free(parcel);
        return false;
    }
    if (open == NULL) {
        shard->size_hint = 0;
        add_parcel(producer, shard, parcel, destination);
    }
    charge(producer, shard, parcel, order->cost);
    return true;
}

/* Sends. */

static bool pack(struct hr_producer *producer, const struct order *order, struct list *out)
{
    pthread_mutex_lock(&producer->lock);
    struct u128 first_id = producer->next_id;
    producer->next_id.low += order->messages.count;
    pthread_mutex_unlock(&producer->lock);
    bool is_direct = producer->options.mode == HR_PRODUCER_DIRECT;
    return parcels_pack(&order->messages, is_direct ? producer->options.batch_length : UINT32_MAX,
                        first_id, out);
}

/* Queues a background send if that needs no waiting. */
static enum hr_status try_queue(struct hr_producer *producer, const struct order *order,
                                struct hr_error *err)
{
    struct list parcels;
    list_init(&parcels);
    pthread_mutex_lock(&producer->lock);
    enum hr_status status = check_admission(producer, order, err);
    bool is_large = order->messages.frame_bytes > COPIED_UNDER_LOCK_MAX;
    if (status == HR_OK && is_large) {
        pthread_mutex_unlock(&producer->lock);
        bool is_packed = pack(producer, order, &parcels);
        pthread_mutex_lock(&producer->lock);
        status = is_packed ? check_admission(producer, order, err) : error_no_memory(err);
    }
    if (status == HR_OK && order->messages.count > 0) {
        struct destination *destination = find_destination(producer, order->key);
        if (destination != NULL && is_large)
            add_parcels(producer, &parcels, destination, order->cost);
        else if (destination == NULL || !copy_into_shard(producer, order, destination))
            status = error_no_memory(err);
        if (destination != NULL)
            producer_release_destination(producer, destination, 1);
    }
    pthread_mutex_unlock(&producer->lock);
    parcels_free(&parcels);
    return status;
}

static struct call *new_call(enum call_kind kind, hr_report_callback *callback, void *context)
{
    struct call *call = malloc(sizeof *call);
    if (call == NULL)
        return NULL;
    *call = (struct call){.kind = kind, .callback = callback, .context = context};
    list_init(&call->link);
    list_init(&call->parcels);
    return call;
}

/* Needs the lock. */
static enum hr_status enter_send(struct hr_producer *producer, const struct order *order,
                                 struct call *call, struct hr_error *err)
{
    const struct hr_producer_options *options = &producer->options;
    struct hr_error cause;
    enum hr_status status = check_admission(producer, order, &cause);
    if (status != HR_OK && status != HR_WOULD_BLOCK) {
        if (err != NULL)
            *err = cause;
        return status;
    }
    call->cost = order->cost;
    call->destination = find_destination(producer, order->key);
    if (call->destination == NULL)
        return error_no_memory(err);
    list_append(&producer->sends, &call->link);
    if (order->messages.count == 0) {
        call_finish(producer, call, NULL);
    } else if (options->mode == HR_PRODUCER_DIRECT) {
        call->number = ++producer->last_number;
        if (producer->last_success_us != 0)
            call->due_us = clock_after(producer->last_success_us, options->linger_us);
    } else if (status == HR_OK) {
        producer_admit(producer, call);
    } else {
        bool has_limit = options->backpressure == HR_BACKPRESSURE_TIMEOUT;
        call->due_us = clock_after(clock_steady_us(),
                                   has_limit ? options->backpressure_timeout_us : UINT64_MAX);
    }
    producer_wake(producer);
    return HR_OK;
}

static enum hr_status start_send(struct hr_producer *producer, const struct order *order,
                                 hr_report_callback *callback, void *context, struct hr_error *err)
{
    struct call *call = new_call(CALL_SEND, callback, context);
    if (call == NULL)
        return error_no_memory(err);
    bool is_packed = pack(producer, order, &call->parcels);
    size_t requests = 0;
    LIST_EACH (link, &call->parcels)
        requests += producer->options.mode == HR_PRODUCER_DIRECT;
    enum hr_status status = HR_OK;
    if (is_packed && report_reserve(&call->report, requests)) {
        pthread_mutex_lock(&producer->lock);
        status = enter_send(producer, order, call, err);
        pthread_mutex_unlock(&producer->lock);
    } else {
        status = error_no_memory(err);
    }
    if (status != HR_OK) {
        parcels_free(&call->parcels);
        hr_report_free(&call->report.view);
    }
    return status;
}

static enum hr_status start_flush(struct hr_producer *producer, enum call_kind kind,
                                  hr_report_callback *callback, void *context, struct hr_error *err)
{
    if (producer == NULL || callback == NULL)
        return error_null_argument(err);
    struct call *call = new_call(kind, callback, context);
    if (call == NULL)
        return error_no_memory(err);
    pthread_mutex_lock(&producer->lock);
    bool is_freed = producer->is_freed;
    if (!is_freed) {
        producer->is_closed |= kind == CALL_SHUTDOWN;
        call->number = producer->last_number;
        shards_flush(&producer->shards, UINT64_MAX);
        list_append(&producer->flushes, &call->link);
        producer_wake(producer);
    }
    pthread_mutex_unlock(&producer->lock);
    if (!is_freed)
        return HR_OK;
    free(call);
    return error_set(err, HR_PRODUCER_CLOSED, "the producer is being freed");
}

/* Waiting. */

struct waiter {
    struct latch latch;
    struct hr_report *report;
};

static void wake_waiter(void *context, struct hr_report *report)
{
    struct waiter *waiter = context;
    waiter->report = report;
    latch_open(&waiter->latch, report->error);
}

/* Without an order, waits for a flush or a shutdown. */
static enum hr_status call_and_wait(struct hr_producer *producer, enum call_kind kind,
                                    const struct order *order, struct hr_report **out_report,
                                    struct hr_error *err)
{
    if (out_report != NULL)
        *out_report = NULL;
    if (producer == NULL)
        return error_null_argument(err);
    struct waiter waiter = {LATCH_INIT(err), NULL};
    enum hr_status status = runtime_check_may_wait(session_runtime(producer->session), err);
    if (status == HR_OK)
        status = order != NULL ? start_send(producer, order, wake_waiter, &waiter, err)
                               : start_flush(producer, kind, wake_waiter, &waiter, err);
    if (status != HR_OK)
        return status;
    status = latch_wait(&waiter.latch);
    if (status != HR_OK && order == NULL)
        error_prefix(err, "%" PRIu64 " messages were not delivered", waiter.report->failed_count);
    if (out_report != NULL)
        *out_report = waiter.report;
    else
        hr_report_free(waiter.report);
    return status;
}

enum hr_status hr_producer_send(struct hr_producer *producer, const struct hr_message *messages,
                                size_t count, const struct hr_producer_send_options *options,
                                struct hr_report **out_report, struct hr_error *err)
{
    if (out_report != NULL)
        *out_report = NULL;
    struct order order;
    enum hr_status status = read_order(producer, messages, count, options, &order, err);
    if (status != HR_OK)
        return status;
    if (producer->options.mode == HR_PRODUCER_BACKGROUND) {
        struct hr_error cause; /* a call that succeeds in the end leaves `err` alone */
        status = try_queue(producer, &order, &cause);
        if (status != HR_OK && status != HR_WOULD_BLOCK && err != NULL)
            *err = cause;
        if (status != HR_WOULD_BLOCK)
            return status;
    }
    return call_and_wait(producer, CALL_SEND, &order, out_report, err);
}

enum hr_status hr_producer_try_send(struct hr_producer *producer, const struct hr_message *messages,
                                    size_t count, const struct hr_producer_send_options *options,
                                    struct hr_error *err)
{
    struct order order;
    enum hr_status status = read_order(producer, messages, count, options, &order, err);
    if (status == HR_OK && producer->options.mode != HR_PRODUCER_BACKGROUND)
        return error_set(err, HR_WOULD_BLOCK, "send: a direct producer always waits");
    return status == HR_OK ? try_queue(producer, &order, err) : status;
}

enum hr_status hr_producer_send_async(struct hr_producer *producer,
                                      const struct hr_message *messages, size_t count,
                                      const struct hr_producer_send_options *options,
                                      hr_report_callback *callback, void *context,
                                      struct hr_error *err)
{
    if (callback == NULL)
        return error_null_argument(err);
    struct order order;
    enum hr_status status = read_order(producer, messages, count, options, &order, err);
    return status == HR_OK ? start_send(producer, &order, callback, context, err) : status;
}

static bool cancel_call(struct call *call, const void *context)
{
    bool matches = call != NULL && call->context == context && call->callback != wake_waiter;
    if (matches)
        call->is_cancelled = true;
    return matches;
}

void hr_producer_cancel(struct hr_producer *producer, const void *context)
{
    if (producer == NULL)
        return;
    bool found = false;
    pthread_mutex_lock(&producer->lock);
    LIST_EACH (link, &producer->sends)
        found |= cancel_call(call_of(link), context);
    LIST_EACH (link, &producer->flushes)
        found |= cancel_call(call_of(link), context);
    LIST_EACH (link, &producer->busy_lanes)
        found |= cancel_call(CONTAINER_OF(link, struct lane, link)->call, context);
    producer->has_cancellation |= found;
    if (found)
        producer_wake(producer);
    pthread_mutex_unlock(&producer->lock);
}

enum hr_status hr_producer_flush(struct hr_producer *producer, struct hr_report **out_report,
                                 struct hr_error *err)
{
    return call_and_wait(producer, CALL_FLUSH, NULL, out_report, err);
}

enum hr_status hr_producer_flush_async(struct hr_producer *producer, hr_report_callback *callback,
                                       void *context, struct hr_error *err)
{
    return start_flush(producer, CALL_FLUSH, callback, context, err);
}

enum hr_status hr_producer_shutdown(struct hr_producer *producer, struct hr_report **out_report,
                                    struct hr_error *err)
{
    return call_and_wait(producer, CALL_SHUTDOWN, NULL, out_report, err);
}

enum hr_status hr_producer_shutdown_async(struct hr_producer *producer,
                                          hr_report_callback *callback, void *context,
                                          struct hr_error *err)
{
    return start_flush(producer, CALL_SHUTDOWN, callback, context, err);
}
