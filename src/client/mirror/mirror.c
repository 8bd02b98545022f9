/* The mirror's public face. The runtime's thread only carries its one question and the answer; the
 * caller's thread applies that, under the lock. */
#include <stdlib.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/mirror/follower.h"
#include "client/mirror/saved.h"
#include "client/session.h"
#include "wire/iggy/extensions.h"
#include "wire/iggy/info.h"
#include "wire/iggy/metadata.h"

#define WAIT_US (30 * SECOND_US)

/* It outlasts a call that times out, and may outlast its mirror. */
struct question {
    struct request request;
    struct hr_mirror *mirror; /* the runtime's thread's; NULL once that is gone */
    bool is_answered;
    struct hr_error error;
    struct frame frame;
    struct change_page page; /* lies in the frame */
};

struct hr_mirror {
    struct session *session;

    pthread_mutex_t lock; /* held only for an instant, as the runtime's thread takes it too */
    pthread_cond_t changed;
    struct question *question;
    bool is_interrupted;

    /* Either lets another thread read the follower, and a change takes both, in this order. With
     * two, a look-up does not wait for a copy of the whole view. */
    pthread_mutex_t copy_lock, lookup_lock;
    struct follower follower;
};

static void free_question(struct question *question)
{
    frame_free(&question->frame);
    free(question);
}

static enum hr_status decode(struct request *request, struct reader *body, struct frame *frame,
                             struct hr_error *err)
{
    (void)err;
    struct question *question = CONTAINER_OF(request, struct question, request);
    change_page_read(body, &question->page);
    question->frame = *frame;
    *frame = (struct frame){0};
    return HR_OK;
}

static void finish(struct request *request, const struct hr_error *error)
{
    struct question *question = CONTAINER_OF(request, struct question, request);
    struct hr_mirror *mirror = question->mirror;
    if (mirror == NULL) {
        free_question(question);
        return;
    }
    if (error != NULL)
        question->error = *error;
    pthread_mutex_lock(&mirror->lock);
    question->is_answered = true;
    pthread_cond_signal(&mirror->changed);
    pthread_mutex_unlock(&mirror->lock);
}

static enum hr_status ask(struct hr_mirror *mirror, struct hr_error *err)
{
    static const struct request_kind kind = {.action = "follow metadata changes",
                                             .operation = IGGY_OP_READ,
                                             .code = EXTENSION_AWAIT_CHANGES,
                                             .decode = decode,
                                             .finish = finish};
    struct question *question = calloc(1, sizeof *question);
    if (question == NULL)
        return error_no_memory(err);
    struct request *request = &question->request;
    uint64_t wait_us = follower_would_wait(&mirror->follower) ? WAIT_US : 0;
    request_init(request, &kind);
    buffer_put_u64(&request->head, wait_us);
    change_query_encode(&mirror->follower.query, &request->head);
    request->answer_us = clock_after(session_timeout_us(mirror->session), wait_us);
    question->mirror = mirror;
    mirror->question = question;
    session_submit(mirror->session, request);
    return HR_OK;
}

static enum hr_status await_answer(struct hr_mirror *mirror, uint64_t deadline_us,
                                   struct hr_error *err)
{
    enum hr_status status = HR_OK;
    pthread_mutex_lock(&mirror->lock);
    while (!mirror->is_interrupted && !mirror->question->is_answered &&
           clock_steady_us() < deadline_us)
        clock_wait_until(&mirror->changed, &mirror->lock, deadline_us);
    if (mirror->is_interrupted)
        status = error_set(err, HR_CANCELLED, "the wait for changes was interrupted");
    else if (!mirror->question->is_answered)
        status = error_set(err, HR_NO_MESSAGE, "nothing changed in the time given");
    mirror->is_interrupted = false;
    pthread_mutex_unlock(&mirror->lock);
    return status;
}

static enum hr_status take_answer(struct hr_mirror *mirror, const struct hr_mirror_event_info **out,
                                  struct hr_error *err)
{
    struct question *question = mirror->question;
    enum hr_status status = question->error.status;
    if (status == HR_OK) {
        pthread_mutex_lock(&mirror->copy_lock);
        pthread_mutex_lock(&mirror->lookup_lock);
        status = follower_take(&mirror->follower, &question->page, out, err);
        pthread_mutex_unlock(&mirror->lookup_lock);
        pthread_mutex_unlock(&mirror->copy_lock);
    } else if (question->request.is_unanswered &&
               (status == HR_DISCONNECTED || status == HR_TIMEOUT)) {
        status = HR_OK; /* the next question waits for a new connection */
    } else if (err != NULL) {
        *err = question->error;
    }
    mirror->question = NULL;
    free_question(question);
    return status;
}

/* Without `out`, it leaves untaken the answer that might move the view. */
static enum hr_status follow(struct hr_mirror *mirror, uint64_t timeout_us,
                             const struct hr_mirror_event_info **out, struct hr_error *err)
{
    uint64_t deadline_us = clock_after(clock_steady_us(), timeout_us == HR_ZERO ? 0 : timeout_us);
    const struct hr_mirror_event_info *event = NULL;
    enum hr_status status = runtime_check_may_wait(session_runtime(mirror->session), err);
    while (status == HR_OK && event == NULL) {
        if (mirror->follower.phase == FOLLOWER_STOPPED)
            return error_set(err, HR_UNSUPPORTED, "%s", mirror->follower.cause.message);
        if (mirror->question == NULL)
            status = ask(mirror, err);
        follower_tidy(&mirror->follower);
        if (status == HR_OK)
            status = await_answer(mirror, deadline_us, err);
        if (status == HR_OK && out == NULL && mirror->question->error.status == HR_OK &&
            follower_may_move(&mirror->follower, &mirror->question->page))
            return HR_OK;
        if (status == HR_OK)
            status = take_answer(mirror, &event, err);
    }
    if (status == HR_OK && out != NULL)
        *out = event;
    return status;
}

enum hr_status hr_mirror_next(struct hr_mirror *mirror, uint64_t timeout_us,
                              const struct hr_mirror_event_info **out, struct hr_error *err)
{
    return mirror != NULL && out != NULL ? follow(mirror, timeout_us, out, err)
                                         : error_null_argument(err);
}

enum hr_status hr_mirror_wait(struct hr_mirror *mirror, uint64_t timeout_us, struct hr_error *err)
{
    return mirror != NULL ? follow(mirror, timeout_us, NULL, err) : error_null_argument(err);
}

void hr_mirror_interrupt(struct hr_mirror *mirror)
{
    if (mirror == NULL)
        return;
    pthread_mutex_lock(&mirror->lock);
    mirror->is_interrupted = true;
    pthread_cond_signal(&mirror->changed);
    pthread_mutex_unlock(&mirror->lock);
}

static enum hr_status load(struct follower *follower, const struct hr_mirror_options *options,
                           struct hr_error *err)
{
    struct buffer file = {0};
    struct bytes saved = {options->saved, options->saved_size};
    enum hr_status status = options->saved != NULL ? HR_OK : HR_NOT_FOUND;
    if (options->saved_file != NULL) {
        status = saved_read_file(options->saved_file, &file, err);
        saved = buffer_bytes(&file);
    }
    if (status == HR_OK)
        status = saved_decode(saved, &follower->view, err);
    buffer_free(&file);
    if (status == HR_OK)
        follower_resume(follower);
    else if (status != HR_NOT_FOUND && options->saved_file != NULL)
        error_prefix(err, "%.256s", options->saved_file);
    return status == HR_NOT_FOUND ? HR_OK : status;
}

static enum hr_status read_groups(const uint8_t *groups, size_t count, unsigned *out,
                                  struct hr_error *err)
{
    if (groups == NULL && count > 0)
        return error_null_argument(err);
    return change_groups_mask((struct bytes){groups, count}, out, err);
}

enum hr_status hr_mirror_create(struct hr_client *client, const struct hr_mirror_options *options,
                                struct hr_mirror **out, struct hr_error *err)
{
    if (client == NULL || out == NULL)
        return error_null_argument(err);
    struct hr_mirror_options given;
    unsigned groups = 0;
    enum hr_status status = argument_read_struct(&given, sizeof given, options, err);
    if (status == HR_OK)
        status = read_groups(given.groups, given.group_count, &groups, err);
    if (status != HR_OK)
        return status;
    if (given.saved != NULL && given.saved_file != NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "give a saved state or its file, not both");
    struct hr_mirror *mirror = calloc(1, sizeof *mirror);
    if (mirror == NULL)
        return error_no_memory(err);
    follower_init(&mirror->follower, change_groups_with_parents(groups));
    status = load(&mirror->follower, &given, err);
    if (status != HR_OK) {
        follower_free(&mirror->follower);
        free(mirror);
        return status;
    }
    pthread_mutex_init(&mirror->lock, NULL);
    pthread_mutex_init(&mirror->copy_lock, NULL);
    pthread_mutex_init(&mirror->lookup_lock, NULL);
    pthread_cond_init(&mirror->changed, NULL);
    mirror->session = client->session;
    session_retain(mirror->session);
    *out = mirror;
    return HR_OK;
}

static void abandon(void *context)
{
    struct question *question = context;
    question->mirror = NULL;
    if (question->is_answered)
        free_question(question);
    else
        session_recall(&question->request);
}

enum hr_status hr_mirror_free(struct hr_mirror *mirror)
{
    if (mirror == NULL)
        return HR_OK;
    struct hr_runtime *runtime = session_runtime(mirror->session);
    enum hr_status status = runtime_check_may_wait(runtime, NULL);
    if (status != HR_OK)
        return status;
    if (mirror->question != NULL)
        runtime_run(runtime, abandon, mirror->question);
    session_release(mirror->session);
    follower_free(&mirror->follower);
    pthread_cond_destroy(&mirror->changed);
    pthread_mutex_destroy(&mirror->lookup_lock);
    pthread_mutex_destroy(&mirror->copy_lock);
    pthread_mutex_destroy(&mirror->lock);
    free(mirror);
    return HR_OK;
}

/* Reading the view. */

enum purpose { TO_COPY, TO_LOOK_UP };

static enum hr_status lock_view(struct hr_mirror *mirror, enum purpose purpose, const void *out,
                                struct hr_error *err)
{
    if (mirror == NULL || out == NULL)
        return error_null_argument(err);
    pthread_mutex_t *lock = purpose == TO_COPY ? &mirror->copy_lock : &mirror->lookup_lock;
    pthread_mutex_lock(lock);
    if (mirror->follower.has_view)
        return HR_OK;
    pthread_mutex_unlock(lock);
    return error_set(err, HR_NOT_FOUND, "the mirror has no view before its first event");
}

struct listing {
    struct arena arena;
    struct metadata_list list;
};

static void list_item(void *context, const struct change *item)
{
    struct listing *listing = context;
    metadata_append(&listing->arena, &listing->list, item);
}

enum hr_status hr_mirror_view(struct hr_mirror *mirror, const uint8_t *groups, size_t group_count,
                              const struct hr_mirror_view_info **out, struct hr_error *err)
{
    unsigned mask = 0;
    enum hr_status status = read_groups(groups, group_count, &mask, err);
    if (status == HR_OK)
        status = lock_view(mirror, TO_COPY, (const void *)out, err);
    if (status != HR_OK)
        return status;
    struct listing listing = {0};
    struct hr_mirror_view_info *view = arena_allocate(&listing.arena, sizeof *view);
    if (view != NULL) {
        view->cursor = mirror->follower.view.cursor;
        listing.list.link = &view->items;
        listing.arena.failed |= !replica_list(&mirror->follower.view, mask, list_item, &listing);
    }
    pthread_mutex_unlock(&mirror->copy_lock);
    return info_hand_over(&listing.arena, view, (void *)out, err);
}

enum hr_status hr_mirror_get(struct hr_mirror *mirror, enum hr_change_group group,
                             const uint64_t *ids, size_t id_count, const char *name,
                             const struct hr_metadata **out, struct hr_error *err)
{
    struct item_key key = {.name = bytes_of_text(name != NULL ? name : "")};
    if (hr_change_group_name(group) == NULL || ids == NULL ||
        id_count != item_key_id_count((uint8_t)group) ||
        name_is_valid(key.name) != (group == HR_CHANGES_PERSONAL_ACCESS_TOKENS))
        return error_set(err, HR_INVALID_ARGUMENT, "that is not the key of an item of this group");
    memcpy(key.ids, ids, id_count * sizeof *ids);
    enum hr_status status = lock_view(mirror, TO_LOOK_UP, (const void *)out, err);
    if (status != HR_OK)
        return status;
    const struct hr_metadata *copy = NULL;
    struct listing listing = {.list.link = &copy};
    struct change item;
    bool is_there = replica_find(&mirror->follower.view, (uint8_t)group, key, &item);
    if (is_there)
        list_item(&listing, &item);
    pthread_mutex_unlock(&mirror->lookup_lock);
    return is_there ? info_hand_over(&listing.arena, copy, (void *)out, err)
                    : error_set(err, HR_NOT_FOUND, "the mirror has no such item");
}

enum hr_status hr_mirror_select(struct hr_mirror *mirror, enum hr_change_group group,
                                const struct hr_ref *path, size_t path_length,
                                const struct hr_metadata **out, struct hr_error *err)
{
    if (hr_change_group_name(group) == NULL || (path == NULL && path_length > 0) ||
        path_length < replica_depth((uint8_t)group) ||
        path_length > replica_depth((uint8_t)group) + 1)
        return error_set(err, HR_INVALID_ARGUMENT, "that is not a path to items of this group");
    struct reference steps[REPLICA_PATH_MAX];
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < path_length && status == HR_OK; i++)
        status = argument_read_ref(path[i], "item", &steps[i], err);
    if (status == HR_OK)
        status = lock_view(mirror, TO_LOOK_UP, (const void *)out, err);
    if (status != HR_OK)
        return status;
    const struct replica *view = &mirror->follower.view;
    const struct hr_metadata *first = NULL;
    struct listing listing = {.list.link = &first};
    if ((view->groups & change_group_bit((uint8_t)group)) == 0)
        status = error_set(err, HR_INVALID_ARGUMENT, "the mirror does not follow %s",
                           hr_change_group_name(group));
    else if (!replica_select(view, (uint8_t)group, steps, path_length, list_item, &listing))
        status = error_no_memory(err);
    pthread_mutex_unlock(&mirror->lookup_lock);
    return status == HR_OK ? info_hand_over(&listing.arena, first, (void *)out, err) : status;
}

enum hr_status hr_mirror_save(struct hr_mirror *mirror, void **out, size_t *out_size,
                              struct hr_error *err)
{
    enum hr_status status = lock_view(mirror, TO_COPY, out != NULL ? out_size : NULL, err);
    if (status != HR_OK)
        return status;
    struct buffer saved = {0};
    saved_encode(&mirror->follower.view, &saved);
    pthread_mutex_unlock(&mirror->copy_lock);
    if (saved.failed) {
        buffer_free(&saved);
        return error_no_memory(err);
    }
    *out = saved.data;
    *out_size = saved.size;
    return HR_OK;
}

enum hr_status hr_mirror_save_file(struct hr_mirror *mirror, const char *path, struct hr_error *err)
{
    if (path == NULL)
        return error_null_argument(err);
    void *saved = NULL;
    size_t size = 0;
    enum hr_status status = hr_mirror_save(mirror, &saved, &size, err);
    if (status == HR_OK)
        status = saved_write_file(path, (struct bytes){saved, size}, err);
    if (status != HR_OK)
        error_prefix(err, "save the mirror to %.256s", path);
    free(saved);
    return status;
}
