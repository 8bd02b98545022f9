/* `headrace token`. */
#include "cli/commands.h"
#include "command/show.h"

static enum hr_status list(struct call *call, struct hr_error *err)
{
    static const struct field columns[] = {
        {"name", "name", AS_TEXT}, {"expires", "expires_us", AS_TIME}, {0}};
    const struct hr_token_info *tokens;
    enum hr_status status = hr_token_list(call->client, &tokens, err);
    if (status != HR_OK)
        return status;
    struct json_object *rows = document_array();
    for (const struct hr_token_info *token = tokens; token != NULL; token = token->next) {
        struct json_object *row = append_object(rows);
        put_text(row, "name", token->name);
        put_number(row, "expires_us", token->expires_us);
    }
    hr_info_free(tokens);
    show_table(call, rows, columns);
    return HR_OK;
}

struct create_flags {
    uint64_t expiry_us;
};

static const struct setting create_flags[] = {
    {"expiry", offsetof(struct create_flags, expiry_us), "unlimited", .type = SETTING_DURATION,
     .min = 1, .unlimited = true, .help = "How long it is valid, such as 30d."},
};

static enum hr_status create(struct call *call, struct hr_error *err)
{
    const struct create_flags *flags = call->flags;
    struct hr_token token;
    enum hr_status status =
        hr_token_create(call->client, call->operands[0], flags->expiry_us, &token, err);
    if (status != HR_OK)
        return status;
    if (call->json) {
        struct json_object *record = document_object();
        put_text(record, "name", call->operands[0]);
        put_text(record, "token", token.text);
        document_print(record);
    } else {
        command_confirm(call, NULL, "%s", token.text);
    }
    return HR_OK;
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    enum hr_status status = hr_token_delete(call->client, call->operands[0], err);
    if (status == HR_OK)
        command_confirm(call, NULL, "Deleted the token %s.", call->operands[0]);
    return status;
}

/* clang-format off */
static const struct command verbs[] = {
    {"list", "", "List your tokens", list, LIST_SYNONYMS,
     .examples = "headrace token list"},
    {"create", "NAME", "Create a token that logs in as you, and print it", create, CREATE_SYNONYMS,
     COMMAND_FLAGS(create_flags, struct create_flags),
     .details = "The server shows a token only this once. Use it with --token-file.\n",
     .examples = "headrace token create deploy --expiry 30d > deploy.token"},
    {"delete", "NAME", "Delete one of your tokens", destroy, SYNONYMS("rm", "remove", "revoke"),
     .examples = "headrace token delete laptop"},
    {0},
};
/* clang-format on */

const struct command token_command = {"token", .summary = "Manage your access tokens",
                                      .verbs = verbs, SYNONYMS("pat")};
