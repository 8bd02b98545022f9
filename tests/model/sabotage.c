#include "model/sabotage.h"

#include <errno.h>
#include <sodium.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "broker/access.h"
#include "catalog/apply.h"
#include "log/producers.h"
#include "rig/sim_disk.h"

static _Atomic int64_t allocations_left, failures;
static _Atomic enum bug planted;
static _Thread_local bool is_applying;
static sqlite3_mem_methods sqlite_memory;

void sabotage_allocations(unsigned skip, unsigned count)
{
    failures = 0;
    allocations_left = (int64_t)skip + count;
    failures = count;
}

void sabotage_plant(enum bug bug)
{
    planted = bug;
}

static bool allocation_fails(void)
{
    if (failures == 0 || is_applying || sim_is_at_work())
        return false;
    int64_t left = allocations_left--;
    if (left <= 0 || left > failures)
        return false;
    errno = ENOMEM;
    return true;
}

static void *sqlite_allocate(int size)
{
    return allocation_fails() ? NULL : sqlite_memory.xMalloc(size);
}

static void *sqlite_reallocate(void *block, int size)
{
    return allocation_fails() ? NULL : sqlite_memory.xRealloc(block, size);
}

void sabotage_init(void)
{
    int result = sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
    sqlite3_mem_methods failing = sqlite_memory;
    failing.xMalloc = sqlite_allocate;
    failing.xRealloc = sqlite_reallocate;
    if (result != SQLITE_OK || sqlite3_config(SQLITE_CONFIG_MALLOC, &failing) != SQLITE_OK)
        abort();
}

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the linker's names.
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(reallocarray) __real_reallocarray, __wrap_reallocarray;
__typeof__(strdup) __real_strdup, __wrap_strdup;
__typeof__(state_apply) __real_state_apply, __wrap_state_apply;
__typeof__(crypto_pwhash_str_alg) __real_crypto_pwhash_str_alg, __wrap_crypto_pwhash_str_alg;
__typeof__(producers_judge) __real_producers_judge, __wrap_producers_judge;
__typeof__(access_check) __real_access_check, __wrap_access_check;

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return allocation_fails() ? NULL : __real_realloc(block, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(block, count, size);
}

char *__wrap_strdup(const char *text)
{
    return allocation_fails() ? NULL : __real_strdup(text);
}

/* A server that cannot apply what it has committed aborts, and would take the disk with it. To its
 * clients that is a kill. While it starts it has no watcher, and only fails. */
bool __wrap_state_apply(struct catalog_state *state, const struct row *row,
                        struct catalog_watcher *watcher)
{
    is_applying = watcher != NULL;
    bool is_applied = __real_state_apply(state, row, watcher);
    is_applying = false;
    return is_applied;
}

/* Or passwords would take most of a run's time. */
int __wrap_crypto_pwhash_str_alg(char out[crypto_pwhash_STRBYTES], const char *password,
                                 unsigned long long size, unsigned long long passes, size_t memory,
                                 int algorithm)
{
    (void)passes, (void)memory;
    return __real_crypto_pwhash_str_alg(out, password, size, crypto_pwhash_OPSLIMIT_MIN,
                                        crypto_pwhash_MEMLIMIT_MIN, algorithm);
}

enum hr_status __wrap_producers_judge(struct producers *producers, const struct envelope *batch,
                                      uint64_t not_before_us, uint64_t *out_offset,
                                      struct hr_error *err)
{
    enum hr_status status =
        __real_producers_judge(producers, batch, not_before_us, out_offset, err);
    if (planted == BUG_NO_DUPLICATE_CHECK)
        *out_offset = UINT64_MAX;
    return status;
}

enum hr_status __wrap_access_check(const struct catalog_state *state, uint64_t session,
                                   enum action action, const struct place *place, struct found *out,
                                   struct hr_error *err)
{
    enum hr_status status = __real_access_check(state, session, action, place, out, err);
    return planted == BUG_NO_PERMISSION_CHECK && status == HR_DENIED ? HR_OK : status;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage)
