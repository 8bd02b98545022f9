#include "command/manual.h"

#include "command/call.h"

/* Escapes what roff would take for markup or print as another character, and sets `this` in bold.
 */
static void print_text(const char *text)
{
    bool is_bold = false;
    for (const char *c = text; *c != '\0'; c++) {
        if (*c == '.' && (c == text || c[-1] == '\n'))
            (void)fputs("\\&", stdout);
        is_bold ^= *c == '`';
        const char *escape = *c == '`'    ? (is_bold ? "\\fB" : "\\fR")
                             : *c == '\\' ? "\\e"
                             : *c == '-'  ? "\\-"
                             : *c == '\'' ? "\\(aq"
                             : *c == '"'  ? "\\(dq"
                             : *c == '~'  ? "\\(ti"
                             : *c == '^'  ? "\\(ha"
                                          : NULL;
        (void)(escape != NULL ? fputs(escape, stdout) : putchar(*c));
    }
}

/* `before` and `after` are roff. */
static void print_between(const char *before, const char *text, const char *after)
{
    (void)fputs(before, stdout);
    print_text(text);
    (void)fputs(after, stdout);
}

static void print_flags(const struct settings_table *table)
{
    for (size_t i = 0; i < table->row_count; i++) {
        const struct setting *row = &table->rows[i];
        if (row->hidden)
            continue;
        (void)fputs(".TP\n", stdout);
        if (row->letter != '\0')
            (void)printf("\\fB\\-%c\\fR, ", row->letter);
        print_between("\\fB", setting_flag(row).text, "\\fR");
        if (row->type != SETTING_BOOL)
            print_between(" \\fI", setting_operand(row).text, "\\fR");
        print_between("\n", row->help, "\n");
        if (row->type == SETTING_LIST)
            (void)puts("May be repeated.");
        if (!table->flags_only)
            print_between("Key: \\fB", row->key, "\\fR.\n");
        if (row->initial != NULL)
            print_between("Default: ", row->initial, ".\n");
    }
}

/* Lines that a terminal would show as they are: those that are indented keep their breaks. */
static void print_details(const char *details)
{
    while (*details != '\0') {
        char line[256];
        size_t size = strcspn(details, "\n");
        (void)snprintf(line, sizeof line, "%.*s", (int)size, details);
        if (size == 0)
            (void)puts(".PP");
        else if (line[0] == ' ')
            print_between(".EX\n", line, "\n.EE\n");
        else
            print_between("", line, "\n");
        details += size + (details[size] == '\n');
    }
}

static void print_command(const struct command *parent, const struct command *command)
{
    (void)fputs(".SS headrace ", stdout);
    if (parent != NULL)
        print_between("", parent->name, " ");
    print_text(command->name);
    if (command->operands != NULL && command->operands[0] != '\0')
        print_between(" ", command->operands, "");
    print_between("\n", command->summary, ".\n");
    if (command->details != NULL)
        print_details(command->details);
    if (command->is_local)
        (void)puts("Of the shared flags it takes only \\fB\\-\\-json\\fR.");
    if (command->runs_long)
        (void)puts("It takes the shared flags that name the server.");
    if (command->examples != NULL)
        print_between(".PP\n.RS 4\n.EX\n", command->examples, "\n.EE\n.RE\n");
    struct settings_table own = call_own_flags_of(command);
    if (!own.flags_only) {
        (void)puts("The key a.b is also the variable HEADRACE_A_B.\n"
                   "Flags beat variables, which beat the file.");
        print_flags(&settings_own_flags);
    }
    print_flags(&own);
}

void manual_print(const struct manual *manual)
{
    print_between(".TH ", manual->name,
                  " 1 \"\" \"Headrace " HEADRACE_VERSION "\"\n.nr HY 0\n.nh\n.ad l\n");
    print_between(".SH NAME\n", manual->name, " \\- ");
    print_text(manual->summary);
    (void)puts("\n.SH SYNOPSIS\n"
               "\\fBheadrace\\fR \\fICOMMAND\\fR [\\fIVERB\\fR] [\\fIARGUMENT\\fR]... "
               "[\\fIFLAG\\fR]...");
    print_between(".SH DESCRIPTION\n", manual->description, "\n");
    (void)puts(".SH SHARED FLAGS\nThe commands that talk to a server take these.");
    print_flags(&call_shared_flags);

    (void)puts(".SH COMMANDS");
    const struct command *command;
    for (size_t i = 0; (command = manual->tree(NULL, i)) != NULL; i++) {
        print_command(NULL, command);
        if (command->is_elsewhere)
            print_between("See \\fB", manual->see_also, "\\fR(1).\n");
        const struct command *verb;
        for (size_t j = 0; (verb = manual->tree(command, j)) != NULL; j++)
            print_command(command, verb);
    }
    (void)puts(".SH EXIT STATUS\n0, 1 if the command was refused or failed, or 2 for bad usage.");
    print_between(".SH SEE ALSO\n\\fB", manual->see_also, "\\fR(1)\n");
}
