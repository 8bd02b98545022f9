#include "command/command.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/text.h"
#include "command/document.h"

enum { MESSAGE_BYTES_MAX = 1024 };

__attribute__((format(printf, 3, 0))) static void print_line(FILE *out, const char *prefix,
                                                             const char *format, va_list args)
{
    char message[MESSAGE_BYTES_MAX];
    (void)vsnprintf(message, sizeof message, format, args);
    char escaped[2 * MESSAGE_BYTES_MAX];
    text_escape(escaped, sizeof escaped, bytes_of_text(message));
    (void)fprintf(out, "%s%s\n", prefix, escaped);
}

void command_complain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stderr, "headrace: ", format, args);
    va_end(args);
}

void command_confirm(const struct call *call, const uint32_t *id, const char *format, ...)
{
    if (call->json) {
        struct json_object *result = document_object();
        if (id != NULL)
            put_number(result, "id", *id);
        document_print(result);
        return;
    }
    va_list args;
    va_start(args, format);
    print_line(stdout, "", format, args);
    va_end(args);
}

bool command_is_url(const char *word)
{
    const char *colon = strchr(word, ':');
    return colon != NULL && strncmp(word, "iggy", 4) == 0 &&
           (strncmp(colon, "://", 3) == 0 || strchr(colon, '@') != NULL);
}

bool command_outlasts(const struct hr_error *error, bool *was_said)
{
    bool is_passing = error->status == HR_NOT_CONNECTED || error->status == HR_DISCONNECTED ||
                      error->status == HR_TIMEOUT || error->status == HR_STALE_CLIENT;
    if (is_passing && !*was_said)
        command_complain("%s; still trying", error->message);
    *was_said |= is_passing;
    return is_passing;
}

/* If standard error were left closed, a data file would get its number, and the log with it. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int command_run_process(int (*dispatch)(int argc, char **argv), int argc, char **argv)
{
    if (!fill_standard_descriptors())
        return COMMAND_FAILED;
    int result = dispatch(argc, argv);
    if (result == COMMAND_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        command_complain("could not write to standard output");
        return COMMAND_FAILED;
    }
    return result;
}
