/* `headrace user`. */
#include "cli/commands.h"
#include "cli/grants.h"
#include "command/secret.h"

static const struct field columns[] = {
    {"id", "id", AS_NUMBER},
    {"name", "name", AS_TEXT},
    {"status", "status", AS_TEXT},
    {"created", "created_us", AS_TIME},
    {0},
};

/* In the order of enum hr_user_status, from 1. */
static const char *const status_names[] = {"active", "inactive", NULL};

struct user_flags {
    char *name, *new_password_file, *old_password_file;
    unsigned status;
    struct settings_list grants;
};

#define FIELD(name) offsetof(struct user_flags, name)

/* clang-format off */
#define STATUS_FLAG \
    {"status", FIELD(status), .type = SETTING_CHOICE, .choices = status_names, .optional = true, \
     .help = "An inactive user cannot log in."}
#define NEW_PASSWORD_FLAG \
    {"new_password_file", FIELD(new_password_file), .type = SETTING_TEXT, .value_name = "FILE", \
     .path = true, SYNONYMS("password"), \
     .help = "Read the new password from this file, or with - from standard input. By default it " \
             "is asked for."}

static const struct setting create_flags[] = {
    NEW_PASSWORD_FLAG,
    {"grant", FIELD(grants), .type = SETTING_LIST, .value_name = "GRANT",
     .help = "Rights to begin with. By default it has none."},
    STATUS_FLAG,
};

static const struct setting update_flags[] = {
    {"name", FIELD(name), .type = SETTING_TEXT, .value_name = "NAME",
     .help = "The new name, taken as it is."},
    STATUS_FLAG,
};

static const struct setting password_flags[] = {
    {"old_password_file", FIELD(old_password_file), .type = SETTING_TEXT, .value_name = "FILE",
     .path = true, .help = "The same, for the user's present password."},
    NEW_PASSWORD_FLAG,
};
/* clang-format on */

static void describe(struct json_object *out, const struct hr_user_info *user)
{
    put_number(out, "id", user->id);
    put_text(out, "name", user->name);
    put_text(out, "status", status_names[user->status != HR_USER_ACTIVE]);
    put_number(out, "created_us", user->created_us);
}

static enum hr_status list(struct call *call, struct hr_error *err)
{
    const struct hr_user_info *users;
    enum hr_status status = hr_user_list(call->client, &users, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_user_info *user = users; user != NULL; user = user->next)
        describe(append_object(rows), user);
    hr_info_free(users);
    show_table(call, rows, columns);
    return HR_OK;
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    const struct hr_user_info *user;
    enum hr_status status = hr_user_get(call->client, name_ref(&call->item), &user, err);
    if (status != HR_OK)
        return status;
    struct json_object *record = document_object();
    describe(record, user);
    grants_append(put_array(record, "grants"), call, user->permissions);
    hr_info_free(user);
    show_record(call, record, columns, "grants", grant_columns);
    return HR_OK;
}

static struct hr_user_options options_of(const struct user_flags *flags)
{
    struct hr_user_options options = {.struct_size = sizeof options};
    if (flags->status != SETTING_NO_CHOICE)
        options.status = HR_USER_ACTIVE + flags->status;
    return options;
}

static enum hr_status check_create(struct call *call, struct hr_error *err)
{
    const struct user_flags *flags = call->flags;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < flags->grants.count; i++)
        status = grants_check(flags->grants.items[i], err);
    return status;
}

static enum hr_status create(struct call *call, struct hr_error *err)
{
    const struct user_flags *flags = call->flags;
    struct grants grants = {0};
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < flags->grants.count; i++)
        status = grants_add(&grants, call, flags->grants.items[i], err);
    struct hr_permissions permissions = grants_view(&grants);
    struct hr_user_options options = options_of(flags);
    options.permissions = flags->grants.count > 0 ? &permissions : NULL;

    struct secret password;
    const struct hr_user_info *user = NULL;
    if (status == HR_OK)
        status = secret_read_new(flags->new_password_file, "--new-password-file", &password, err);
    if (status == HR_OK)
        status = hr_user_create(call->client, call->item.text, password.text, &options, &user, err);
    if (status == HR_OK)
        command_confirm(call, &user->id, "Created the user %s.", call->item.text);
    hr_info_free(user);
    secret_wipe(&password);
    grants_free(&grants);
    return status;
}

static enum hr_status check_update(struct call *call, struct hr_error *err)
{
    const struct user_flags *flags = call->flags;
    if (flags->name == NULL && flags->status == SETTING_NO_CHOICE)
        return error_set(err, HR_INVALID_ARGUMENT, "say what to change, with --name or --status");
    return HR_OK;
}

static enum hr_status update(struct call *call, struct hr_error *err)
{
    const struct user_flags *flags = call->flags;
    struct hr_user_options options = options_of(flags);
    enum hr_status status =
        hr_user_update(call->client, name_ref(&call->item), flags->name, &options, err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Updated the user %s.", call->item.text);
    return status;
}

static enum hr_status change_password(struct call *call, struct hr_error *err)
{
    const struct user_flags *flags = call->flags;
    struct secret old, password;
    enum hr_status status =
        secret_read(flags->old_password_file, "--old-password-file", "Present password", &old, err);
    if (status == HR_OK)
        status = secret_read_new(flags->new_password_file, "--new-password-file", &password, err);
    if (status == HR_OK)
        status = hr_user_change_password(call->client, name_ref(&call->item), old.text,
                                         password.text, err);
    secret_wipe(&old);
    secret_wipe(&password);
    if (status == HR_BAD_CREDENTIALS)
        error_format(err, status, "that is not the present password of %s; nothing was changed",
                     call->item.text);
    if (status == HR_OK)
        command_confirm(call, NULL, "Changed the password of %s.", call->item.text);
    return status;
}

static enum hr_status check_grants(struct call *call, struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (const char **word = call->operands + 1; status == HR_OK && *word != NULL; word++)
        status = grants_check(*word, err);
    return status;
}

static enum hr_status change_rights(struct call *call, bool adds, struct hr_error *err)
{
    const struct hr_user_info *user;
    enum hr_status status = hr_user_get(call->client, name_ref(&call->item), &user, err);
    if (status != HR_OK)
        return status;
    struct grants grants = {0};
    status = grants_copy(&grants, user->permissions, err);
    for (const char **word = call->operands + 1; status == HR_OK && *word != NULL; word++)
        status = (adds ? grants_add : grants_revoke)(&grants, call, *word, err);
    struct hr_permissions permissions = grants_view(&grants);
    bool has_any = permissions.global_rights != 0 || permissions.grant_count > 0;
    if (status == HR_OK)
        status = hr_user_set_permissions(call->client, name_ref(&call->item),
                                         has_any ? &permissions : NULL, err);
    grants_free(&grants);
    hr_info_free(user);
    return status == HR_OK ? get(call, err) : status;
}

static enum hr_status grant(struct call *call, struct hr_error *err)
{
    return change_rights(call, true, err);
}

static enum hr_status revoke(struct call *call, struct hr_error *err)
{
    return change_rights(call, false, err);
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_user_delete(call->client, name_ref(&call->item), err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the user %s.", call->item.text);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "", "List the users", list, LIST_SYNONYMS,
     .examples = "headrace user list"},
    {"get", "USER", "Show a user and its rights", get, GET_SYNONYMS,
     .examples = "headrace user get alice"},
    {"create", "USER", "Create a user", create, CREATE_SYNONYMS, .creates = true,
     COMMAND_FLAGS(create_flags, struct user_flags), .check = check_create, .details = GRANTS_HELP,
     .examples = "headrace user create bob --new-password-file new.txt --grant poll:shop"},
    {"update", "USER", "Rename, deactivate or activate a user", update, UPDATE_SYNONYMS,
     COMMAND_FLAGS(update_flags, struct user_flags), .check = check_update,
     .examples = "headrace user update alice --status inactive"},
    {"password", "USER", "Change a user's password", change_password, SYNONYMS("passwd"),
     COMMAND_FLAGS(password_flags, struct user_flags),
     .details = "The present password is needed too, whoever makes the change.\n",
     .examples = "headrace user password alice --old-password-file old.txt "
                 "--new-password-file new.txt"},
    {"grant", "USER GRANT...", "Add to a user's rights", grant, SYNONYMS("permissions", "allow"),
     .check = check_grants, .details = GRANTS_HELP,
     .examples = "headrace user grant alice send,read_topics:shop/orders\n"
                 "headrace user grant alice read_servers all:shop"},
    {"revoke", "USER GRANT...", "Take rights away, in the place named and all within it", revoke,
     .check = check_grants, .details = GRANTS_HELP,
     .examples = "headrace user revoke alice poll:shop\n"
                 "headrace user revoke alice all"},
    {"delete", "USER", "Delete a user and its tokens", destroy, DELETE_SYNONYMS,
     .examples = "headrace user delete alice"},
    {0},
};
/* clang-format on */

const struct command user_command = {"user", .summary = "Manage users, their rights and passwords",
                                     .verbs = verbs};
