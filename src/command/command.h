/* What every command of `headrace` has in common.
 *
 * A command is a row and a function. From the row come its help, the parsing of its flags and
 * operands, its connection and the wording of its errors. */
#pragma once

#include <headrace/headrace.h>

#include "base/bytes.h"
#include "command/name.h"
#include "support/settings.h"

enum command_exit { COMMAND_OK = 0, COMMAND_FAILED = 1, COMMAND_USAGE = 2 };

/* One use of a command that talks to a server. */
struct call {
    struct hr_client *client;            /* open, once `run` is called */
    const struct connection *connection; /* for opening more */
    bool json;
    void *flags;           /* the command's own struct */
    const char **operands; /* ends with NULL */
    /* What the operands name, and so what an error is about. `item` is a GROUP or a USER. */
    struct name stream, topic, item;
    bool is_about_kafka; /* `item` is a Kafka group */
    const char *barrier; /* the barrier group that an error is about, or NULL */
};

/* HR_INVALID_ARGUMENT makes it a usage error. */
typedef enum hr_status command_step(struct call *call, struct hr_error *err);

/* A row has one of `run`, `verbs` and `main`. */
struct command {
    const char *name;
    /* Such as "STREAM/TOPIC [FILE]...". STREAM, TOPIC, GROUP and USER are read into the call. */
    const char *operands;
    const char *summary;
    command_step *run;
    const char *examples;        /* a line each */
    const char *details;         /* optional; whole lines */
    const char *const *synonyms; /* what other tools call it, for hints; ends with NULL */

    const struct setting *flags;
    size_t flag_count;
    size_t flags_size;   /* of their struct */
    command_step *check; /* optional; runs before connecting */
    bool creates;        /* so its last operand cannot be an id */
    bool is_local;       /* it has no client, and of the shared flags only --json */
    bool runs_long;      /* it opens its own clients, and has no --json but one of its own */

    const struct command *verbs;        /* ends with an empty row */
    int (*main)(int argc, char **argv); /* reads its own arguments; returns an enum command_exit */
    /* What the manual and the completions know of a `main`. Each is optional. */
    const struct settings_table *settings;
    const char *const *choices; /* of its first operand; ends with NULL */
    bool is_elsewhere;          /* headrace-connect has its row */
};

/* An executable's rows: a command's verbs, or with a NULL `parent` the commands. NULL after the
 * last. */
typedef const struct command *command_tree(const struct command *parent, size_t index);

#define COMMAND_FLAGS(rows, type) \
    .flags = (rows), .flag_count = ARRAY_LENGTH(rows), .flags_size = sizeof(type)
#define SYNONYMS(...) .synonyms = ((const char *const[]){__VA_ARGS__, NULL})

static inline struct hr_topic_ref call_topic(const struct call *call)
{
    return (struct hr_topic_ref){name_ref(&call->stream), name_ref(&call->topic)};
}

/* All that an executable's main() does. `dispatch` returns an enum command_exit. */
int command_run_process(int (*dispatch)(int argc, char **argv), int argc, char **argv);

/* Writes "headrace: MESSAGE" to standard error, with control characters escaped. */
void command_complain(const char *format, ...) PRINTF_LIKE(1);

/* Says what has been done: to a person in a sentence, to a script as `{}` or as `{"id":ID}`. */
void command_confirm(const struct call *call, const uint32_t *id, const char *format, ...)
    PRINTF_LIKE(3);

/* Whether the error is one of a server that is away, and may come back. Says so, unless
 * `*was_said`, which it sets. */
bool command_outlasts(const struct hr_error *error, bool *was_said);

static inline bool command_is_help_flag(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Whether a word must stay out of errors, since it may hold a password. */
bool command_is_url(const char *word);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
