#include "command/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "command/lines.h"

/* A byte at a time, so that standard input keeps what follows the line. */
static enum hr_status read_line(int fd, struct secret *out, struct hr_error *err)
{
    char line[sizeof out->text + 8]; /* with room for a byte order mark and a CR */
    size_t size = 0;
    ssize_t got = 0;
    while (size < sizeof line && (got = read(fd, &line[size], 1)) == 1 && line[size] != '\n')
        size++;
    struct bytes text = lines_trim((struct bytes){(const uint8_t *)line, size});
    enum hr_status status = HR_OK;
    if (got < 0)
        status = error_system(err, errno, "cannot read it");
    else if (text.size == 0 || text.size >= sizeof out->text || memchr(line, 0, size) != NULL)
        status = error_set(err, HR_MALFORMED, "expected a line of 1 to 255 bytes of UTF-8");
    else
        (void)snprintf(out->text, sizeof out->text, "%.*s", BYTES_TEXT(text));
    explicit_bzero(line, sizeof line);
    return status;
}

static enum hr_status read_file(const char *path, struct secret *out, struct hr_error *err)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, errno, "cannot open the file");
    enum hr_status status = read_line(fd, out, err);
    close(fd);
    return status;
}

/* Signals are held back until the echo is on again, and then take their course. */
static enum hr_status ask(const char *prompt, struct termios usual, struct secret *out,
                          struct hr_error *err)
{
    sigset_t held, before;
    sigemptyset(&held);
    const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        sigaddset(&held, numbers[i]);
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {signalfd(-1, &held, 0), POLLIN, 0}};
    if (watched[1].fd < 0)
        return error_system(err, errno, "cannot watch for signals");
    pthread_sigmask(SIG_BLOCK, &held, &before);

    struct termios silent = usual;
    silent.c_lflag &= ~(tcflag_t)ECHO;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent);
    (void)fprintf(stderr, "%s: ", prompt);
    bool typed = poll(watched, ARRAY_LENGTH(watched), -1) > 0 && watched[1].revents == 0;
    enum hr_status status =
        typed ? read_line(STDIN_FILENO, out, err) : error_set(err, HR_CANCELLED, "interrupted");
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    (void)fputc('\n', stderr);

    close(watched[1].fd);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

enum hr_status secret_read(const char *path, const char *flag, const char *prompt,
                           struct secret *out, struct hr_error *err)
{
    struct termios usual;
    if (path == NULL && tcgetattr(STDIN_FILENO, &usual) != 0)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "there is no terminal to ask for the password at; give %s FILE, where - "
                         "is standard input",
                         flag);
    enum hr_status status = path != NULL ? read_file(path, out, err) : ask(prompt, usual, out, err);
    if (status != HR_OK)
        error_prefix(err, "%s", path != NULL ? flag : "the password");
    return status;
}

enum hr_status secret_read_new(const char *path, const char *flag, struct secret *out,
                               struct hr_error *err)
{
    enum hr_status status = secret_read(path, flag, "New password", out, err);
    if (status != HR_OK || path != NULL)
        return status;
    struct secret again;
    status = secret_read(NULL, flag, "Once more", &again, err);
    if (status == HR_OK && strcmp(out->text, again.text) != 0)
        status = error_set(err, HR_CANCELLED, "the two passwords differ; nothing was changed");
    secret_wipe(&again);
    return status;
}

void secret_wipe(struct secret *secret)
{
    explicit_bzero(secret, sizeof *secret);
}
