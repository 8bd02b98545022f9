/* A copy of the server's metadata that follows the change log, and rebuilds itself when it has
 * missed something. headrace.h has the rules that all functions share.
 *
 * Its view is always a state that the server really had, between two operations. It moves on only
 * inside hr_mirror_next(). One thread at a time may be in that or in hr_mirror_wait(). Any thread
 * may call the rest, apart from hr_mirror_free(), also meanwhile. */
#ifndef HEADRACE_MIRROR_H
#define HEADRACE_MIRROR_H

#include <headrace/changes.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hr_mirror;

struct hr_mirror_options {
    size_t struct_size;
    const uint8_t *groups; /* all by default; those that they hang on are added */
    size_t group_count;

    /* Goes on from what hr_mirror_save() gave, or hr_mirror_save_file() wrote if the file exists.
     * A state of other groups is left aside, and a damaged one gives HR_DAMAGED. */
    const void *saved;
    size_t saved_size;
    const char *saved_file;
};

/* Sends nothing yet. */
HR_API enum hr_status hr_mirror_create(struct hr_client *client,
                                       const struct hr_mirror_options *options,
                                       struct hr_mirror **out, struct hr_error *err);

/* No other thread may be using it. Fails only inside a callback, with HR_WOULD_BLOCK. */
HR_API enum hr_status hr_mirror_free(struct hr_mirror *mirror);

/* hr_info_free() frees this and the next two results. */
struct hr_mirror_event_info {
    bool is_rebuilt;                   /* the view was replaced, and there are no records */
    const struct hr_metadata *records; /* of whole operations, which the view now includes */
    struct hr_change_cursor cursor;
};

/* Waits until the view has changed, or gives HR_NO_MESSAGE after `timeout_us`, which may be 0 or
 * HR_UNLIMITED. The first event is a rebuild, unless it went on from a saved state.
 *
 * At a record of an unknown kind it stops for good, with HR_UNSUPPORTED, as it might otherwise miss
 * a change. After any other error it may be called again. */
HR_API enum hr_status hr_mirror_next(struct hr_mirror *mirror, uint64_t timeout_us,
                                     const struct hr_mirror_event_info **out, struct hr_error *err);

/* Does the waiting and the rebuilding of hr_mirror_next(), with its errors, but stops short of
 * moving the view. So an event loop can leave this to another thread, and then take the event with
 * a timeout of 0, at the cost of one page of records. That may still give HR_NO_MESSAGE. */
HR_API enum hr_status hr_mirror_wait(struct hr_mirror *mirror, uint64_t timeout_us,
                                     struct hr_error *err);

/* Makes the one of those two that is waiting, or else the next, give HR_CANCELLED. */
HR_API void hr_mirror_interrupt(struct hr_mirror *mirror);

struct hr_mirror_view_info {
    struct hr_change_cursor cursor;
    const struct hr_metadata *items; /* as a reading of the present state would list them */
};

/* A copy of these groups, or with none of all, as of one instant. This and the functions below give
 * HR_NOT_FOUND until there is a view. */
HR_API enum hr_status hr_mirror_view(struct hr_mirror *mirror, const uint8_t *groups,
                                     size_t group_count, const struct hr_mirror_view_info **out,
                                     struct hr_error *err);

/* One item, without copying the rest. `ids` are those of its parents and then its own: a stream's,
 * topic's, group's and member's; a user's; or a session. A token has its user's, and a `name`. */
HR_API enum hr_status hr_mirror_get(struct hr_mirror *mirror, enum hr_change_group group,
                                    const uint64_t *ids, size_t id_count, const char *name,
                                    const struct hr_metadata **out, struct hr_error *err);

/* The items of a group that lie under `path`, in the order of their keys, or NULL. The path names
 * all their parents: a stream, a topic and a consumer group, as far as they have them, or a token's
 * user. One more element picks a single item. It costs time in line with the result, and a group
 * that the mirror does not follow gives HR_INVALID_ARGUMENT. hr_info_free() frees the list. */
HR_API enum hr_status hr_mirror_select(struct hr_mirror *mirror, enum hr_change_group group,
                                       const struct hr_ref *path, size_t path_length,
                                       const struct hr_metadata **out, struct hr_error *err);

/* The view and its cursor together, in a versioned format. The caller gives `*out` to free(). */
HR_API enum hr_status hr_mirror_save(struct hr_mirror *mirror, void **out, size_t *out_size,
                                     struct hr_error *err);

/* Replaces the file with that, atomically and durably. Only its owner can read it. */
HR_API enum hr_status hr_mirror_save_file(struct hr_mirror *mirror, const char *path,
                                          struct hr_error *err);

#ifdef __cplusplus
}
#endif

#endif
