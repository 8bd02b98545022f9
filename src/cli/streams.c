/* `headrace stream`. */
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/topics.h"
#include "command/secret.h"

/* clang-format off */
#define STREAM_FIELDS                         \
    {"id", "id", AS_NUMBER},                  \
    {"name", "name", AS_TEXT},                \
    {"topics", "topic_count", AS_NUMBER},     \
    {"messages", "message_count", AS_NUMBER}, \
    {"size", "size", AS_SIZE},                \
    {"created", "created_us", AS_TIME}
/* clang-format on */

static const struct field columns[] = {STREAM_FIELDS, {0}};

static const struct field fields[] = {
    STREAM_FIELDS,
    {"key source", "encryption_key_source", AS_TEXT},
    {"key", "encryption_key_fingerprint", AS_TEXT},
    {"server keys", "encryption_kek_fingerprints", AS_TEXT},
    {0},
};

static void describe(struct json_object *out, const struct hr_stream_info *stream)
{
    put_number(out, "id", stream->id);
    put_text(out, "name", stream->name);
    put_number(out, "topic_count", stream->topic_count);
    put_number(out, "message_count", stream->message_count);
    put_number(out, "size", stream->size);
    put_number(out, "created_us", stream->created_us);
    put_text(out, "encryption_key_source", stream->encryption_key_source);
    put_text(out, "encryption_key_fingerprint", stream->encryption_key_fingerprint);
    struct json_object *keks = put_array(out, "encryption_kek_fingerprints");
    for (struct bytes rest = bytes_of_text(stream->encryption_kek_fingerprints); rest.size > 0;)
        append(keks, document_text(text_cut(&rest, ',')));
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *streams;
    enum hr_status status = hr_stream_list(call->client, &streams, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_stream_info *stream = streams; stream != NULL; stream = stream->next)
        describe(append_object(rows), stream);
    hr_info_free(streams);
    show_table(call, rows, columns);
    return HR_OK;
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    const struct hr_stream_info *stream;
    enum hr_status status = hr_stream_get(call->client, name_ref(&call->stream), &stream, err);
    if (status != HR_OK)
        return status;
    struct json_object *record = document_object();
    describe(record, stream);
    topics_append(put_array(record, "topics"), stream->name, stream->topics);
    hr_info_free(stream);
    show_record(call, record, fields, "topics", topic_columns);
    return HR_OK;
}

struct create_flags {
    char *key_file, *key_variable;
    bool random_key;

    bool has_key;
    struct hr_encryption_key key;
};

static const struct setting create_flags[] = {
    {"key_file", offsetof(struct create_flags, key_file), .type = SETTING_TEXT,
     .value_name = "FILE", .path = true, .secret = true, SYNONYMS("key", "encryption-key"),
     .help = "Encrypt it with the key in this file: 32 random bytes in base64, as from `openssl "
             "rand -base64 32`. - is standard input."},
    {"key_variable", offsetof(struct create_flags, key_variable), .type = SETTING_TEXT,
     .value_name = "NAME", .secret = true,
     .help = "Encrypt it with the key in this environment variable."},
    {"random_key", offsetof(struct create_flags, random_key), .type = SETTING_BOOL,
     SYNONYMS("encrypt"), .help = "Encrypt it with a new key, which only the server keeps."},
};

/* No error names the file or the variable, which may be the key itself by mistake. */
static enum hr_status read_key(struct create_flags *flags, struct hr_error *err)
{
    const char *flag = flags->key_file != NULL ? "--key-file" : "--key-variable";
    struct secret line;
    const char *text = flags->key_file != NULL ? line.text : getenv(flags->key_variable);
    if (text == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "%s: that variable is not set", flag);
    enum hr_status status =
        flags->key_file != NULL ? secret_read(flags->key_file, flag, NULL, &line, err) : HR_OK;
    if (status == HR_OK && hr_encryption_key_parse(text, &flags->key, NULL) != HR_OK)
        status = error_set(err, HR_INVALID_ENCRYPTION_KEY,
                           "%s: invalid encryption key: expected only 44 characters of base64, as "
                           "from `openssl rand -base64 32`",
                           flag);
    secret_wipe(&line);
    return status;
}

static enum hr_status check_create(struct call *call, struct hr_error *err)
{
    struct create_flags *flags = call->flags;
    int sources = (flags->key_file != NULL) + (flags->key_variable != NULL) + flags->random_key;
    if (sources > 1)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "give only one of --key-file, --key-variable and --random-key");
    flags->has_key = sources == 1;
    if (flags->random_key)
        random_fill(&flags->key, sizeof flags->key);
    return flags->has_key && !flags->random_key ? read_key(flags, err) : HR_OK;
}

static enum hr_status create(struct call *call, struct hr_error *err)
{
    struct create_flags *flags = call->flags;
    struct hr_stream_options options = {.struct_size = sizeof options,
                                        .encryption_key = flags->has_key ? &flags->key : NULL};
    uint32_t id;
    enum hr_status status = hr_stream_create(call->client, call->stream.text, &options, &id, err);
    explicit_bzero(&flags->key, sizeof flags->key);
    if (status == HR_OK)
        command_confirm(call, &id, "Created the stream %s.", call->operands[0]);
    if (status == HR_UNKNOWN_OPTION) /* the key is the only one */
        return error_set(err, HR_UNSUPPORTED,
                         "Iggy 0.9 has no keys for streams, so that needs a Headrace server");
    return status;
}

struct update_flags {
    char *name;
};

static const struct setting update_flags[] = {
    {"name", offsetof(struct update_flags, name), .type = SETTING_TEXT, .value_name = "NAME",
     .help = "The new name, taken as it is."},
};

static enum hr_status check_update(struct call *call, struct hr_error *err)
{
    const struct update_flags *flags = call->flags;
    return flags->name != NULL
               ? HR_OK
               : error_set(err, HR_INVALID_ARGUMENT, "give the new name with --name");
}

static enum hr_status update(struct call *call, struct hr_error *err)
{
    const struct update_flags *flags = call->flags;
    enum hr_status status =
        hr_stream_update(call->client, name_ref(&call->stream), flags->name, NULL, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Renamed the stream %s to %s.", call->operands[0], flags->name);
    return status;
}

static enum hr_status purge(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_stream_purge(call->client, name_ref(&call->stream), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Purged the stream %s.", call->operands[0]);
    return status;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_stream_delete(call->client, name_ref(&call->stream), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the stream %s.", call->operands[0]);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "", "List the streams", list, LIST_SYNONYMS,
     .examples = "headrace stream list"},
    {"get", "STREAM", "Show a stream and its topics", get, GET_SYNONYMS,
     .examples = "headrace stream get shop\n"
                 "headrace stream get @0 --json"},
    {"create", "STREAM", "Create a stream", create, CREATE_SYNONYMS, .creates = true,
     COMMAND_FLAGS(create_flags, struct create_flags), .check = check_create,
     .details = "To encrypt it, the server needs encryption.key. A key travels as it is, so use TLS.\n",
     .examples = "headrace stream create billing\n"
                 "headrace stream create payroll --random-key"},
    {"update", "STREAM", "Rename a stream", update, UPDATE_SYNONYMS,
     COMMAND_FLAGS(update_flags, struct update_flags), .check = check_update,
     .examples = "headrace stream update shop --name store"},
    {"purge", "STREAM", "Remove the messages and stored offsets of all its topics", purge,
     PURGE_SYNONYMS,
     .examples = "headrace stream purge shop"},
    {"delete", "STREAM", "Delete a stream, with its topics and their messages", destroy,
     DELETE_SYNONYMS,
     .examples = "headrace stream delete shop"},
    {0},
};
/* clang-format on */

const struct command stream_command = {"stream", .summary = "Manage streams, which hold topics",
                                       .verbs = verbs};
