#include "client/producer/report.h"

#include <stdlib.h>

#include "client/polled.h"

static struct hr_ref copy_ref(struct hr_ref ref, char **storage)
{
    if (ref.name != NULL) {
        size_t size = strlen(ref.name) + 1;
        ref.name = memcpy(*storage, ref.name, size);
        *storage += size;
    }
    return ref;
}

struct hr_failure *failure_new(const struct outcome *outcome)
{
    const struct destination *destination = outcome->destination;
    size_t names_size = destination->stream.name.size + destination->topic.name.size + 2;
    struct hr_failure *failure =
        outcome->batch != NULL ? malloc(sizeof *failure + names_size) : NULL;
    if (failure == NULL)
        return NULL;
    *failure = (struct hr_failure){.error = *outcome->error,
                                   .is_uncertain = outcome->is_uncertain,
                                   .messages = polled_of_batch(outcome->batch, outcome->partition)};
    char *names = (char *)(failure + 1);
    failure->topic.stream = copy_ref(destination->ref.stream, &names);
    failure->topic.topic = copy_ref(destination->ref.topic, &names);
    if (failure->messages != NULL)
        return failure;
    free(failure);
    return NULL;
}

void failure_free(struct hr_failure *failure)
{
    hr_polled_free(failure->messages);
    free(failure);
}

void report_fail(struct report *report, const struct hr_error *error, uint64_t count,
                 bool is_uncertain)
{
    if (report->view.error == NULL)
        report->error = *error;
    report->view.error = &report->error;
    report->view.failed_count += count;
    report->view.uncertain_count += is_uncertain ? count : 0;
}

bool report_reserve(struct report *report, size_t receipt_count)
{
    return buffer_reserve(&report->receipts, receipt_count * sizeof(struct hr_receipt));
}

void report_commit(struct report *report, const struct hr_receipt *receipt)
{
    buffer_put(&report->receipts, receipt, sizeof *receipt);
    report->view.receipts = (const struct hr_receipt *)(const void *)report->receipts.data;
    report->view.receipt_count++;
    report->view.committed_count += receipt->count;
}

void report_keep(struct report *report, const struct outcome *outcome, uint64_t kept_bytes_max)
{
    report_fail(report, outcome->error, outcome->count, outcome->is_uncertain);
    struct hr_failure *failure = report->kept_bytes < kept_bytes_max ? failure_new(outcome) : NULL;
    if (failure == NULL)
        return;
    report->kept_bytes += failure->messages->batch.size;
    if (report->last_failure != NULL)
        report->last_failure->next = failure;
    else
        report->view.failures = failure;
    report->last_failure = failure;
}

void report_take(struct report *report, struct report *from)
{
    if (from->view.error == NULL)
        return;
    *report = *from;
    report->view.error = &report->error;
    *from = (struct report){0};
}

void report_clear(struct report *report)
{
    for (const struct hr_failure *failure = report->view.failures; failure != NULL;) {
        const struct hr_failure *next = failure->next;
        failure_free((struct hr_failure *)failure);
        failure = next;
    }
    buffer_free(&report->receipts);
    *report = (struct report){0};
}

void hr_report_free(struct hr_report *report)
{
    if (report == NULL)
        return;
    report_clear((struct report *)report);
    free(report);
}
