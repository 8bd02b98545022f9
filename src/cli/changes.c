/* `headrace changes`. */
#include "base/clock.h"
#include "cli/change_lines.h"
#include "cli/commands.h"
#include "cli/position.h"
#include "command/show.h"
#include "command/standard_output.h"
#include "command/stop_signal.h"
#include "model/change_pages.h"
#include "support/nearest.h"
#include "support/workers.h"

/* How soon a closed pipe is noticed while nothing changes. */
#define IDLE_WAKE_US SECOND_US

struct changes {
    char *from, *groups, *since, *until;
    bool follow;

    unsigned shown; /* a mask of groups; a listing also reads those that they hang on */
    uint8_t codes[CHANGE_GROUP_COUNT];
    struct hr_change_cursor cursor;
    struct hr_page_token token;
    struct hr_changes_query query; /* the next */
    struct printer printer;
    struct stop_signal stop;
    bool server_is_away;
};

#define FIELD(name) offsetof(struct changes, name)

/* clang-format off */
static const struct setting flags[] = {
    {"from", FIELD(from), "earliest", .type = SETTING_TEXT, .value_name = "START",
     SYNONYMS("after", "cursor"),
     .help = "earliest: all that is kept. latest: only what is yet to come. current: the present "
             "state first. Or a cursor, to go on behind it."},
    {"follow", FIELD(follow), .type = SETTING_BOOL, .letter = 'f', SYNONYMS("watch", "tail"),
     .help = "Wait for more, also through a restart of the server."},
    {"groups", FIELD(groups), .type = SETTING_TEXT, .value_name = "GROUP,...",
     .help = "Only these of streams, topics, partitions, consumer_groups, consumer_group_members, "
             "users, personal_access_tokens and sessions."},
    {"since", FIELD(since), .type = SETTING_TEXT, .value_name = "TIME",
     .help = "Nothing from before this time: " POSITION_TIME_HELP},
    {"until", FIELD(until), .type = SETTING_TEXT, .value_name = "TIME",
     .help = "Nothing from after this time."},
};
/* clang-format on */

static enum hr_status parse_groups(const char *text, unsigned *out, struct hr_error *err)
{
    for (*out = 0;; text++) {
        char word[64];
        size_t size = strcspn(text, ",");
        (void)snprintf(word, sizeof word, "%.*s", (int)size, text);
        uint8_t group = change_group_of_name(bytes_of_text(word));
        if (group == 0) {
            struct nearest nearest = {.typed = word};
            for (uint32_t code = 1; code <= CHANGE_GROUP_COUNT; code++)
                nearest_offer(&nearest, hr_change_group_name(code));
            return error_set(err, HR_INVALID_ARGUMENT, "--groups: unknown group \"%s\"; %s", word,
                             nearest_hint(&nearest, "\"", "\"").text);
        }
        *out |= change_group_bit(group);
        text += size;
        if (*text == '\0')
            return HR_OK;
    }
}

static enum hr_status parse_start(struct changes *changes, struct hr_error *err)
{
    static const char *const words[] = {[HR_CHANGES_EARLIEST] = "earliest",
                                        [HR_CHANGES_LATEST] = "latest",
                                        [HR_CHANGES_CURRENT] = "current"};
    changes->query.start = HR_CHANGES_AFTER;
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (words[i] != NULL && strcmp(changes->from, words[i]) == 0)
            changes->query.start = (enum hr_changes_start)i;
    if (changes->query.start != HR_CHANGES_AFTER ||
        hr_change_cursor_parse(changes->from, &changes->cursor, NULL) == HR_OK)
        return HR_OK;
    return error_set(err, HR_INVALID_ARGUMENT,
                     "--from: expected earliest, latest, current or a whole cursor (mc1_...); "
                     "for a time, use --since");
}

static enum hr_status check(struct call *call, struct hr_error *err)
{
    struct changes *changes = call->flags;
    struct hr_changes_query *query = &changes->query;
    *query = (struct hr_changes_query){.struct_size = sizeof *query,
                                       .after = &changes->cursor,
                                       .groups = changes->codes,
                                       .has_since = changes->since != NULL,
                                       .has_until = changes->until != NULL,
                                       .limit = CHANGES_LIMIT_MAX};
    if (changes->follow && query->has_until)
        return error_set(err, HR_INVALID_ARGUMENT, "give --follow or --until, not both");
    changes->shown = CHANGES_ALL_GROUPS;
    enum hr_status status = parse_start(changes, err);
    if (status == HR_OK && changes->groups != NULL)
        status = parse_groups(changes->groups, &changes->shown, err);
    if (status == HR_OK && query->has_since)
        status = position_parse_time(changes->since, "--since", &query->since_us, err);
    if (status == HR_OK && query->has_until)
        status = position_parse_time(changes->until, "--until", &query->until_us, err);
    unsigned read = query->start == HR_CHANGES_CURRENT ? change_groups_with_parents(changes->shown)
                                                       : changes->shown;
    for (unsigned group = 1; group <= CHANGE_GROUP_COUNT; group++)
        if ((read & change_group_bit((uint8_t)group)) != 0)
            changes->codes[query->group_count++] = (uint8_t)group;
    struct hr_error fault;
    if (status == HR_OK && hr_changes_query_check(query, &fault) != HR_OK)
        return error_set(err, HR_INVALID_ARGUMENT, "%s", fault.message);
    return status;
}

static enum hr_status refuse_page(const struct hr_changes_info *page, struct hr_error *err)
{
    static const char *const causes[] = {
        [HR_CHANGES_BEHIND] = "the cursor is ahead of the server, whose data may be an older copy",
        [HR_CHANGES_EXPIRED] = "some changes that were not read are no longer kept",
        [HR_CHANGES_RESET] = "the cursor is of another history than the server's"};
    return error_set(err, HR_NOT_FOUND, "%s; begin again with --from current",
                     causes[page->status]);
}

/* Prints the page, and only then makes the query that for the next. */
static enum hr_status take(struct changes *changes, const struct hr_changes_info *page,
                           struct hr_error *err)
{
    struct hr_changes_query *query = &changes->query;
    if (page->status != HR_CHANGES_OK)
        return refuse_page(page, err);
    if (page->next == NULL)
        return error_set(err, HR_MALFORMED, "the server's page has no cursor");
    if (query->start == HR_CHANGES_EARLIEST && page->oldest_op > 1 &&
        query->since_us <= page->retained_since_us)
        command_complain("changes up to %s are no longer kept",
                         show_time(page->retained_since_us).text);
    bool lists = page->phase == HR_PHASE_CURRENT;
    for (const struct hr_metadata *entry = lists ? page->items : page->records; entry != NULL;
         entry = entry->next)
        if (!entry->is_known || (changes->shown & change_group_bit((uint8_t)entry->group)) != 0)
            change_lines_add(&changes->printer, entry, lists ? NULL : &page->next->log_id);
    enum hr_status status = printer_flush(&changes->printer, err);
    if (status != HR_OK)
        return status;
    query->page_token = page->current_page_token != NULL ? &changes->token : NULL;
    if (query->page_token != NULL) {
        changes->token = *page->current_page_token;
        return HR_OK;
    }
    query->start = HR_CHANGES_AFTER;
    query->wait_us = changes->follow ? IDLE_WAKE_US : 0;
    changes->cursor = *page->next;
    if (standard_output_is_unread())
        return HR_CANCELLED;
    return page->has_more || changes->follow ? HR_OK : HR_END_REACHED;
}

static enum hr_status read_pages(struct call *call, struct hr_error *err)
{
    struct changes *changes = call->flags;
    enum hr_status status = HR_OK;
    while (status == HR_OK) {
        const struct hr_changes_info *page = NULL;
        status = hr_metadata_changes(call->client, &changes->query, &page, err);
        if (atomic_load(&changes->stop.requested)) {
            status = HR_CANCELLED;
        } else if (status == HR_OK) {
            changes->server_is_away = false;
            status = take(changes, page, err);
        } else if (changes->follow && command_outlasts(err, &changes->server_is_away)) {
            status = HR_OK;
        }
        hr_info_free(page);
    }
    return status;
}

/* Ends the request that waits, for a change or for the server to come back. */
static void *disconnect_on_signal(void *argument)
{
    struct call *call = argument;
    struct changes *changes = call->flags;
    stop_signal_wait(&changes->stop);
    if (atomic_load(&changes->stop.requested))
        hr_client_disconnect(call->client);
    return NULL;
}

static void tell_cursor(const struct call *call, bool is_the_result)
{
    const struct changes *changes = call->flags;
    struct hr_change_text cursor = hr_change_cursor_format(&changes->cursor);
    if (is_the_result)
        (void)printf(call->json ? "{\"cursor\":\"%s\"}\n" : "%s\n", cursor.text);
    else if (changes->query.start == HR_CHANGES_AFTER)
        command_complain("go on with --from %s", cursor.text);
}

static enum hr_status run(struct call *call, struct hr_error *err)
{
    struct changes *changes = call->flags;
    bool wants_cursor = changes->query.start == HR_CHANGES_LATEST && !changes->follow;
    changes->printer.json = call->json;
    enum hr_status status = stop_signal_open(&changes->stop, err);
    if (status != HR_OK)
        return status;
    stop_signal_interrupt_calls(&changes->stop); /* or a reader that stalls would hold it up */
    (void)signal(SIGPIPE, SIG_IGN);
    pthread_t thread;
    status = workers_start_thread("disconnect", disconnect_on_signal, call, &thread, err);
    if (status == HR_OK) {
        status = read_pages(call, err);
        stop_signal_wake(&changes->stop);
        pthread_join(thread, NULL);
    }
    stop_signal_close(&changes->stop);
    buffer_free(&changes->printer.pending);
    if (status != HR_END_REACHED && status != HR_CANCELLED)
        return status;
    /* What a closed pipe still held was not read, so the cursor would be too far on. */
    if (status == HR_END_REACHED || !standard_output_is_unread())
        tell_cursor(call, wants_cursor && status == HR_END_REACHED);
    return HR_OK;
}

/* clang-format off */
const struct command changes_command = {
    "changes", "", "Print what happened to streams, topics, groups, users and sessions", run,
    SYNONYMS("audit", "history", "metadata", "watch"), COMMAND_FLAGS(flags, struct changes),
    .check = check,
    .details = "It needs the right manage_servers. At its end it names the cursor to go on from, on\n"
               "standard error. With --from latest and no --follow, it prints only that cursor.\n",
    .examples = "headrace changes --since 15m\n"
                "headrace changes --from current --groups topics,users --json\n"
                "headrace changes --follow --groups topics | head -n 1"};
/* clang-format on */
