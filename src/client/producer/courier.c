#include "client/producer/courier.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/counting.h"
#include "client/producer/sorting.h"
#include "client/send.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/extensions.h"

/* How long a number of partitions is believed. Headrace confirms it with every acknowledgement. */
#define COUNT_LIFE_US (5 * SECOND_US)

struct courier {
    struct session *session;
    struct retry_policy policy;
    const struct courier_handler *handler; /* NULL once it is freed but for its request */
    void *context;
    struct timer *timer;
    uint64_t id;
    uint32_t sequence;

    /* The delivery. */
    struct destination *destination; /* NULL between deliveries */
    struct list parcels;             /* until they are sorted */
    struct list consignments;
    uint64_t accepted_us;
    bool is_cancelled;

    /* Its first consignment, or before that the search for partitions. */
    uint64_t retries;
    uint64_t attempted_us;
    bool is_uncertain;
    uint64_t not_before_us; /* by the server's clock, before the first attempt */

    struct request *pending; /* one of the next two, or NULL */
    struct counting counting;
    struct request send;
    struct hr_batch *lent;
    struct hr_receipt receipt;
    uint32_t confirmed_count; /* of partitions, or 0 */
};

static void attempt(struct courier *courier);

static void settle(struct courier *courier, struct outcome outcome)
{
    outcome.destination = courier->destination;
    outcome.is_uncertain = outcome.error != NULL && courier->is_uncertain;
    courier->retries = 0;
    courier->is_uncertain = false;
    courier->handler->settled(courier->context, &outcome);
}

static void settle_first(struct courier *courier, const struct hr_error *error)
{
    struct consignment *first = consignment_of(list_shift(&courier->consignments));
    settle(courier, (struct outcome){.count = hr_batch_count(first->batch),
                                     .batch = first->batch,
                                     .partition = first->partition,
                                     .receipt = error == NULL ? &courier->receipt : NULL,
                                     .error = error});
    consignment_free(first);
    if (++courier->sequence == UINT32_MAX)
        courier->id = courier->sequence = 0;
}

static void sort(struct courier *courier)
{
    uint64_t count = 0;
    LIST_EACH (link, &courier->parcels)
        count += parcel_of(link)->count;
    if (count == 0 || parcels_sort(&courier->parcels, &courier->consignments))
        return;
    struct hr_error error;
    error_format(&error, HR_NO_MEMORY, "out of memory");
    settle(courier, (struct outcome){.count = count, .error = &error});
}

static void fail_all(struct courier *courier, const struct hr_error *error)
{
    sort(courier);
    while (!list_is_empty(&courier->consignments))
        settle_first(courier, error);
}

static void cancel_all(struct courier *courier)
{
    struct hr_error error;
    error_format(&error, HR_CANCELLED, "send: cancelled");
    fail_all(courier, &error);
}

static void go_on(struct courier *courier)
{
    if (courier->is_cancelled)
        cancel_all(courier);
    if (!list_is_empty(&courier->consignments) || !list_is_empty(&courier->parcels)) {
        attempt(courier);
        return;
    }
    courier->destination = NULL;
    courier->handler->finished(courier->context);
}

static void on_timer(void *context)
{
    go_on(context);
}

static void retry_or_fail(struct courier *courier, const struct hr_error *error)
{
    bool is_final = error->status == HR_NOT_CONNECTED || error->status == HR_OUTCOME_UNKNOWN ||
                    courier->retries >= courier->policy.retries;
    if (courier->is_cancelled) {
        cancel_all(courier);
    } else if (is_final && !list_is_empty(&courier->parcels)) {
        fail_all(courier, error);
    } else if (is_final) {
        settle_first(courier, error);
    } else if (courier->retries++ > 0 && courier->policy.interval_us > 0) {
        timer_start_at(courier->timer,
                       clock_after(courier->attempted_us, courier->policy.interval_us));
        return;
    }
    go_on(courier);
}

/* True if the courier had been freed, and now is. */
static bool end_request(struct courier *courier)
{
    courier->pending = NULL;
    hr_batch_free(courier->lent);
    courier->lent = NULL;
    if (courier->handler != NULL)
        return false;
    free(courier);
    return true;
}

static void note_count(struct destination *destination, uint32_t count)
{
    destination->partition_count = count;
    destination->counted_us = count > 0 ? clock_steady_us() : 0;
}

static void after_counting(struct request *request, const struct hr_error *error)
{
    struct courier *courier = CONTAINER_OF(request, struct courier, counting.request);
    if (end_request(courier))
        return;
    struct hr_error none;
    if (error == NULL && courier->counting.partition_count == 0) {
        error_format(&none, HR_PARTITION_NOT_FOUND, "send: the topic has no partitions");
        error = &none;
    }
    if (error != NULL) {
        retry_or_fail(courier, error);
        return;
    }
    note_count(courier->destination, courier->counting.partition_count);
    if (!list_is_empty(&courier->consignments)) {
        struct consignment *first = consignment_of(courier->consignments.next);
        if (first->partition >= courier->destination->partition_count)
            first->partition = route_resolve(first->route, courier->destination);
    }
    go_on(courier);
}

static enum hr_status decode_send(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)frame;
    (void)err;
    struct courier *courier = CONTAINER_OF(request, struct courier, send);
    struct partitioning asked = {.kind = PARTITIONING_ID, .id = courier->receipt.partition};
    courier->receipt = send_hear_receipt(body, courier->lent, asked);
    courier->confirmed_count = request->kind->code == EXTENSION_PRODUCE ? reader_u32(body) : 0;
    reader_require(body, courier->confirmed_count <= IGGY_PARTITIONS_MAX);
    return HR_OK;
}

/* A failed write or sync may have left the batch in the log. */
static bool may_have_stored(enum hr_status status)
{
    return status == HR_IO || status == HR_SERVER_ERROR || status == HR_OUTCOME_UNKNOWN;
}

static void after_send(struct request *request, const struct hr_error *error)
{
    struct courier *courier = CONTAINER_OF(request, struct courier, send);
    if (end_request(courier))
        return;
    if (error == NULL) {
        if (courier->confirmed_count > 0)
            note_count(courier->destination, courier->confirmed_count);
        settle_first(courier, NULL);
        go_on(courier);
        return;
    }
    courier->is_uncertain |= request->is_unanswered || may_have_stored(error->status);
    if (error->status == HR_PARTITION_NOT_FOUND || error->status == HR_NOT_FOUND)
        courier->destination->counted_us = 0;
    retry_or_fail(courier, error);
}

static const struct request_kind send_kind = {
    .action = "send", .operation = IGGY_OP_SEND, .decode = decode_send, .finish = after_send};
static const struct request_kind produce_kind = {.action = "send",
                                                 .operation = IGGY_OP_READ,
                                                 .code = EXTENSION_PRODUCE,
                                                 .decode = decode_send,
                                                 .finish = after_send};

static void submit(struct courier *courier, struct request *request)
{
    /* Once the server has been waited for in vain, the rest of the queue does not wait anew. */
    uint64_t gave_up_us = session_facts(courier->session).gave_up_us;
    uint64_t timeout_us = session_timeout_us(courier->session);
    uint64_t now_us = courier->attempted_us = clock_steady_us();
    bool is_away = gave_up_us != 0 && now_us - gave_up_us < SECOND_US;
    request->deadline_us = clock_after(is_away ? courier->accepted_us : now_us, timeout_us);
    request->answer_us = timeout_us;
    request->is_impatient = courier->policy.retries == 0;
    courier->pending = request;
    session_submit(courier->session, request);
}

static void send_first(struct courier *courier)
{
    const struct consignment *first = consignment_of(courier->consignments.next);
    struct request *request = &courier->send;
    bool is_idempotent = session_has_feature(courier->session, HR_FEATURE_IDEMPOTENCE);
    request_init(request, is_idempotent ? &produce_kind : &send_kind);
    request->may_repeat = false;
    if (courier->id == 0) {
        random_fill(&courier->id, sizeof courier->id);
        courier->id |= PRODUCER_ID_CHOSEN;
    }
    if (!courier->is_uncertain)
        courier->not_before_us = MAX(session_facts(courier->session).server_time_us, 1);
    if (is_idempotent)
        iggy_ask_produce(&request->head, courier->id, courier->sequence,
                         courier->is_uncertain ? courier->not_before_us : 0);
    send_ask(request, courier->destination->stream, courier->destination->topic,
             (struct partitioning){.kind = PARTITIONING_ID, .id = first->partition}, first->batch);
    courier->lent = first->batch;
    courier->receipt.partition = first->partition;
    submit(courier, request);
}

/* A batch moves only away from a deleted partition that cannot have stored it. */
static bool needs_count(struct courier *courier)
{
    uint64_t counted_us = courier->destination->counted_us;
    if (list_is_empty(&courier->parcels))
        return counted_us == 0 && !courier->is_uncertain &&
               consignment_of(courier->consignments.next)->route.kind != PARTITIONING_ID;
    return (counted_us == 0 || clock_steady_us() - counted_us > COUNT_LIFE_US) &&
           parcels_need_count(&courier->parcels);
}

static void attempt(struct courier *courier)
{
    if (needs_count(courier)) {
        counting_init(&courier->counting, courier->session, true, courier->destination->stream,
                      courier->destination->topic, after_counting);
        submit(courier, &courier->counting.request);
        return;
    }
    sort(courier);
    if (list_is_empty(&courier->consignments))
        timer_start(courier->timer, 0, 0);
    else
        send_first(courier);
}

struct courier *courier_new(struct session *session, struct retry_policy policy,
                            const struct courier_handler *handler, void *context)
{
    struct courier *courier = malloc(sizeof *courier);
    if (courier == NULL)
        return NULL;
    *courier = (struct courier){
        .session = session, .policy = policy, .handler = handler, .context = context};
    list_init(&courier->parcels);
    list_init(&courier->consignments);
    if (timer_open(runtime_loop(session_runtime(session)), on_timer, courier, &courier->timer,
                   NULL) == HR_OK)
        return courier;
    free(courier);
    return NULL;
}

void courier_deliver(struct courier *courier, struct list *parcels)
{
    const struct parcel *first = parcel_of(parcels->next);
    courier->destination = first->destination;
    courier->accepted_us = first->accepted_us;
    courier->is_cancelled = false;
    list_splice(&courier->parcels, parcels);
    attempt(courier);
}

void courier_cancel(struct courier *courier)
{
    if (courier->destination == NULL || courier->is_cancelled)
        return;
    courier->is_cancelled = true;
    if (courier->pending != NULL)
        session_withdraw(courier->pending);
    else
        timer_start(courier->timer, 0, 0);
}

void courier_free(struct courier *courier)
{
    if (courier == NULL)
        return;
    if (courier->destination != NULL) {
        courier->is_uncertain |= courier->pending == &courier->send && courier->send.is_unanswered;
        cancel_all(courier);
        courier->handler->finished(courier->context);
    }
    timer_close(courier->timer);
    courier->handler = NULL;
    if (courier->pending != NULL)
        session_withdraw(courier->pending);
    else
        free(courier);
}
