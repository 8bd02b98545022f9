#include "broker/receipts.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum { RECEIPTS_MAX = 64 };

static struct commit_receipt *find(const struct receipts *receipts, uint64_t session)
{
    for (size_t i = receipts->count; i > 0; i--)
        if (receipts->items[i - 1].session == session)
            return &receipts->items[i - 1];
    return NULL;
}

static void forget(struct receipts *receipts, struct commit_receipt *receipt)
{
    const struct commit_receipt *end = receipts->items + --receipts->count;
    memmove(receipt, receipt + 1, (size_t)(end - receipt) * sizeof *receipt);
}

static enum hr_status answer_again(const struct commit_receipt *last, uint64_t number,
                                   struct hr_error *err)
{
    if (number < last->number)
        return error_set(err, HR_REQUEST_TOO_OLD, "a later request has been carried out");
    if (last->status == HR_CANCELLED)
        return error_set(err, HR_CANCELLED, "its first attempt is still under way");
    return last->status == HR_OK ? HR_OK : error_set(err, last->status, "it was refused before");
}

bool receipts_begin(struct receipts *receipts, struct commit_receipt request, enum hr_status *out,
                    struct hr_error *err)
{
    struct commit_receipt *last = find(receipts, request.session);
    if (last != NULL && request.number <= last->number) {
        *out = answer_again(last, request.number, err);
        return false;
    }
    if (last != NULL || receipts->count == RECEIPTS_MAX)
        forget(receipts, last != NULL ? last : receipts->items);
    if (!array_reserve((void *)&receipts->items, &receipts->capacity, receipts->count + 1,
                       sizeof request)) {
        *out = error_no_memory(err);
        return false;
    }
    request.status = HR_CANCELLED;
    receipts->items[receipts->count++] = request;
    return true;
}

void receipts_settle(struct receipts *receipts, struct commit_receipt result)
{
    struct commit_receipt *receipt = find(receipts, result.session);
    if (receipt == NULL || receipt->number != result.number)
        return;
    if (result.status != HR_OK && result.status < HR_TIMEOUT)
        forget(receipts, receipt);
    else
        receipt->status = result.status;
}

void receipts_free(struct receipts *receipts)
{
    free(receipts->items);
    *receipts = (struct receipts){0};
}
