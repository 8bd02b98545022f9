#include "broker/changes.h"

#include "broker/internal.h"
#include "broker/view.h"
#include "catalog/pages.h"

static void wake_up(struct task *task)
{
    struct changes_wait *wait = CONTAINER_OF(task, struct changes_wait, task);
    wait->woken(wait);
}

/* Needs the lock. */
static void wake(struct changes_wait *wait)
{
    list_remove(&wait->link);
    executor_post(wait->executor, &wait->task, wake_up);
}

void broker_wake_changes(struct changes_wait *wait)
{
    struct broker *broker = wait->broker;
    pthread_mutex_lock(&broker->fetches_lock);
    if (!list_is_empty(&wait->link))
        wake(wait);
    pthread_mutex_unlock(&broker->fetches_lock);
}

void changes_wake_all(struct broker *broker)
{
    pthread_mutex_lock(&broker->fetches_lock);
    while (!list_is_empty(&broker->changes_waits))
        wake(CONTAINER_OF(broker->changes_waits.next, struct changes_wait, link));
    pthread_mutex_unlock(&broker->fetches_lock);
}

/* A cursor that has only passed over other groups' records is news too, or else it would expire. */
static bool could_grow(const struct change_query *query, const struct change_page *page,
                       const struct catalog_state *state)
{
    if (page->status != HR_CHANGES_OK)
        return page->status == HR_CHANGES_BEHIND;
    if (page->count > 0 || page->has_more ||
        (query->has_until && query->until < state->head.op_time_us))
        return false;
    return query->start == HR_CHANGES_EARLIEST ||
           (query->start == HR_CHANGES_AFTER && change_cursor_equal(&query->cursor, &page->next));
}

enum hr_status broker_read_changes(struct broker_client *client, const struct change_query *query,
                                   struct changes_wait *wait, struct buffer *storage,
                                   struct change_page *out, struct hr_error *err)
{
    struct view view;
    enum hr_status status = view_open(&view, client, ACTION_READ_CHANGES, NULL, err);
    if (status != HR_OK)
        return status;
    status = change_query_check(query, err);
    if (status == HR_OK)
        pages_read(view.state, query, storage, out);
    if (status == HR_OK && storage->failed)
        status = error_no_memory(err);
    /* Under the view, so that no operation falls between looking and sleeping. */
    if (status == HR_OK && wait != NULL && could_grow(query, out, view.state)) {
        wait->broker = view.broker;
        pthread_mutex_lock(&view.broker->fetches_lock);
        list_append(&view.broker->changes_waits, &wait->link);
        pthread_mutex_unlock(&view.broker->fetches_lock);
        status = HR_WOULD_BLOCK;
    }
    view_close(&view);
    return status;
}
