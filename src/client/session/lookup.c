/* The system's resolver cannot be interrupted, so each lookup has a thread that nobody waits for.
 */
#include "client/session/lookup.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct lookup {
    struct task task;
    struct executor *executor;
    lookup_done *done;
    void *context;
    struct address_list addresses;
    struct hr_error error;
    pthread_mutex_t lock;
    bool is_abandoned;
    char name[];
};

static void free_lookup(struct lookup *lookup)
{
    pthread_mutex_destroy(&lookup->lock);
    free(lookup);
}

static void deliver(struct task *task)
{
    struct lookup *lookup = CONTAINER_OF(task, struct lookup, task);
    pthread_mutex_lock(&lookup->lock); /* waits for the thread to let go */
    pthread_mutex_unlock(&lookup->lock);
    bool found = lookup->error.status == HR_OK;
    if (!lookup->is_abandoned)
        lookup->done(lookup->context, found ? &lookup->addresses : NULL,
                     found ? NULL : &lookup->error);
    free_lookup(lookup);
}

static void *resolve(void *argument)
{
    struct lookup *lookup = argument;
    lookup->error.status = address_resolve_all(lookup->name, &lookup->addresses, &lookup->error);
    pthread_mutex_lock(&lookup->lock);
    bool is_abandoned = lookup->is_abandoned;
    if (!is_abandoned)
        executor_post(lookup->executor, &lookup->task, deliver);
    pthread_mutex_unlock(&lookup->lock);
    if (is_abandoned)
        free_lookup(lookup);
    return NULL;
}

enum hr_status lookup_start(const char *name, struct executor *executor, lookup_done *done,
                            void *context, struct lookup **out, struct hr_error *err)
{
    size_t size = strlen(name) + 1;
    struct lookup *lookup = malloc(sizeof *lookup + size);
    if (lookup == NULL)
        return error_no_memory(err);
    *lookup = (struct lookup){.executor = executor, .done = done, .context = context};
    memcpy(lookup->name, name, size);
    pthread_mutex_init(&lookup->lock, NULL);
    *out = lookup;
    if (address_is_numeric(name)) {
        resolve(lookup);
        return HR_OK;
    }
    pthread_t thread; /* it inherits the loop's mask, which blocks every signal */
    int failure = pthread_create(&thread, NULL, resolve, lookup);
    if (failure == 0) {
        pthread_detach(thread);
        return HR_OK;
    }
    *out = NULL;
    free_lookup(lookup);
    return error_system(err, failure, "start a thread to look up the server");
}

void lookup_abandon(struct lookup *lookup)
{
    if (lookup == NULL)
        return;
    pthread_mutex_lock(&lookup->lock);
    lookup->is_abandoned = true;
    pthread_mutex_unlock(&lookup->lock);
}
