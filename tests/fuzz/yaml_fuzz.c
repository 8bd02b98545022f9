/* People's YAML, as the settings engine and the connectors read it. A file that is refused is
 * named, and settings that load are printed as a file that loads to the same.
 *
 * The table is this target's own, and references stay unresolved: the real ones would look up the
 * hosts, and read the files, that the fuzzer makes up. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "connect/config_tree.h"
#include "fuzz/fuzz.h"

enum kind { SETTINGS, TREE, KIND_COUNT };

struct values {
    bool flag;
    char *text, *several;
    unsigned choice;
    uint64_t count, size, duration_us;
};

// clang-format off
static const struct setting rows[] = {
    {"flag", offsetof(struct values, flag), "false", "A flag.", .type = SETTING_BOOL},
    {"text", offsetof(struct values, text), NULL, "A text.", .type = SETTING_TEXT},
    {"a.several", offsetof(struct values, several), NULL, "Texts.", .type = SETTING_TEXT, .several = true},
    {"a.choice", offsetof(struct values, choice), "info", "A word.", .type = SETTING_CHOICE, .choices = logger_level_names},
    {"a.count", offsetof(struct values, count), "1", "A count.", .min = 1, .max = 1000, .type = SETTING_COUNT},
    {"b.size", offsetof(struct values, size), "1 MiB", "A size.", .type = SETTING_SIZE, .unlimited = true},
    {"b.duration", offsetof(struct values, duration_us), "1s", "A time.", .type = SETTING_DURATION},
};
// clang-format on

static const struct settings_table table = {
    .command = "fuzz", .summary = "Settings.", .rows = rows, .row_count = ARRAY_LENGTH(rows)};

struct file {
    int fd;
    char path[32];
};

static struct file file_of(struct bytes content)
{
    struct file file = {.fd = memfd_create("yaml", MFD_CLOEXEC)};
    require(file.fd >= 0 && write(file.fd, content.data, content.size) == (ssize_t)content.size);
    (void)snprintf(file.path, sizeof file.path, "/dev/fd/%d", file.fd);
    return file;
}

static bool close_file(const struct file *file, enum hr_status status, const struct hr_error *err)
{
    close(file->fd);
    if (status != HR_OK && strncmp(err->message, file->path, strlen(file->path)) != 0)
        fuzz_fail(__FILE__, __LINE__, "the file is not named:", err->message);
    return status == HR_OK;
}

/* The settings as they are printed, or NULL. */
static char *reload(struct bytes yaml)
{
    struct hr_error err;
    struct file file = file_of(yaml);
    struct settings_input input = {.arguments = (char *[]){"--config", file.path, NULL},
                                   .environment = (char *[]){NULL},
                                   .logger = &(struct logger){.fd = STDERR_FILENO}};
    struct values values = {0};
    enum settings_request request;
    if (!close_file(&file, settings_load(&table, &input, &values, &request, &err), &err))
        return NULL;
    require(values.count >= 1 && values.count <= 1000 && values.choice <= LOGGER_ERROR);
    struct bytes printed = {0};
    char *text = NULL;
    FILE *out = open_memstream(&text, &printed.size);
    require(out != NULL);
    require_ok(settings_print_config(&table, &values, out, &err));
    require(fclose(out) == 0);
    settings_free(&table, &values);
    printed.data = (const uint8_t *)text;
    char *copy = fuzz_text(printed);
    free(text);
    return copy;
}

static bool run_settings(struct bytes yaml)
{
    const char *first = reload(yaml);
    if (first == NULL)
        return false;
    const char *second = reload(bytes_of_text(first));
    require(second != NULL && strcmp(first, second) == 0);
    return true;
}

static void
check_node(const struct config_node *node) // NOLINT(misc-no-recursion): depth is bounded
{
    require(node->shape != CONFIG_TEXT || node->text.data[node->text.size] == '\0');
    size_t count = 0;
    CONFIG_EACH (item, node) {
        require(item->key != NULL && item->line >= 1);
        check_node(item);
        count++;
    }
    require(count == node->count);
}

static bool run_tree(struct bytes yaml)
{
    struct hr_error err;
    struct file file = file_of(yaml);
    struct config_tree tree;
    bool is_accepted = close_file(&file, config_tree_read(file.path, &tree, &err), &err);
    if (is_accepted)
        check_node(tree.root);
    config_tree_free(&tree);
    return is_accepted;
}

bool fuzz_run(struct bytes input)
{
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    return kind == SETTINGS ? run_settings(input) : run_tree(input);
}

void fuzz_sow(struct seeds *seeds)
{
    static const char *const files[] = {
        "flag: Yes\ntext: \"a\\u00e9 #\"\na:\n  several: [x, 'y']\n  choice: WARN\nb.size: 10MB\n",
        "\xef\xbb\xbf# note\r\n---\r\nb: {size: unlimited, duration: 7 days}\r\na.count: 3\r\n",
        "text: >-\n  folded\n  text\na:\n  several:\n    - x\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        for (enum kind kind = SETTINGS; kind < KIND_COUNT; kind++)
            buffer_put(seed_add(seeds, kind), files[i], strlen(files[i]));
}
