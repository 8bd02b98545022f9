#include "server/kafka/errands.h"

#include <stdlib.h>

/* Each change is synced by itself, so this bounds how long a request takes. */
enum { CHANGES_MAX = 10000 };

struct errands *errands_new(struct kafka_request *request, size_t count)
{
    struct errands *errands = kafka_allocate(request, 1, sizeof *errands);
    struct errand *items = kafka_allocate(request, count, sizeof *items);
    if (errands == NULL || items == NULL) {
        kafka_answer(request);
        return NULL;
    }
    *errands = (struct errands){.request = request, .items = items, .count = count};
    return errands;
}

static int compare_positions(const void *left, const void *right)
{
    const struct errand *a = left;
    const struct errand *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

static int compare_resources(const void *left, const void *right)
{
    const struct errand *a = left;
    const struct errand *b = right;
    int order = a->resource_type - b->resource_type;
    if (order == 0)
        order = bytes_compare(a->name, b->name);
    return order != 0 ? order : compare_positions(a, b);
}

void errands_merge_repeats(struct errands *errands)
{
    struct errand *items = errands->items;
    for (size_t i = 0; i < errands->count; i++)
        items[i].position = i;
    qsort(items, errands->count, sizeof *items, compare_resources);
    size_t kept = 0;
    for (size_t i = 0; i < errands->count; i++) {
        if (kept > 0 && items[kept - 1].resource_type == items[i].resource_type &&
            bytes_equal(items[kept - 1].name, items[i].name))
            items[kept - 1].is_repeated = true;
        else
            items[kept++] = items[i];
    }
    errands->count = kept;
    qsort(items, kept, sizeof *items, compare_positions);
}

void errand_conclude(struct kafka_request *request, struct errand *errand, enum hr_status status,
                     const struct hr_error *err)
{
    if (status == HR_OK)
        return;
    int16_t error = kafka_error(request, status); /* in any case, to have it counted */
    if (errand->error == KAFKA_NO_ERROR)
        errand->error = error;
    errand->message = kafka_message(request, err);
}

enum hr_status errand_refuse(struct errand *errand, enum kafka_error error, const char *reason,
                             struct hr_error *err)
{
    errand->error = (int16_t)error;
    return error_set(err, HR_INVALID_ARGUMENT, "%s", reason);
}

static void finish_current(struct errands *errands, enum hr_status status)
{
    struct errand *errand = &errands->items[errands->current];
    errand_conclude(errands->request, errand, status, &errands->change.call.err);
    errands->report(errands, errand);
    errands->current++;
}

static void go_on(struct errands *errands);

static void after_change(struct broker_call *call)
{
    struct errands *errands = CONTAINER_OF(call, struct errands, change.call);
    finish_current(errands, call->status);
    go_on(errands);
}

static enum hr_status prepare_current(struct errands *errands)
{
    struct errand *errand = &errands->items[errands->current];
    errands->change = (struct broker_change){.call = kafka_call(errands->request, after_change),
                                             .place.kafka_name = errand->name,
                                             .is_kafka = true,
                                             .is_trial = errands->is_trial};
    struct hr_error *err = &errands->change.call.err;
    if (errands->count > CHANGES_MAX)
        return error_set(err, HR_AGAINST_POLICY, "a request changes %d topics at most",
                         CHANGES_MAX);
    if (errand->is_repeated)
        return error_set(err, HR_INVALID_ARGUMENT, "the request names this more than once");
    return errands->prepare(errands, errand, err);
}

static void go_on(struct errands *errands)
{
    while (errands->current < errands->count && !errands->request->arena.failed) {
        enum hr_status status = prepare_current(errands);
        if (status == HR_OK) {
            broker_change(&errands->change);
            return;
        }
        finish_current(errands, status);
    }
    kafka_answer(errands->request);
}

void errands_run(struct errands *errands, errand_prepare *prepare, errand_report *report)
{
    errands->prepare = prepare;
    errands->report = report;
    go_on(errands);
}
