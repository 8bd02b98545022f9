#include "rig/server_rig.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum { ARGUMENTS_MAX = 64, PATIENCE_US = 120 * SECOND_US, PAUSE_US = 2 * MILLISECOND_US };

struct path {
    char text[sizeof((struct server_rig *)NULL)->directory + 16];
};

static struct path path_of(const struct server_rig *rig, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", rig->directory, name);
    return path;
}

/* The log is that of the latest run. */

static bool log_has(const struct server_rig *rig, const char *text)
{
    FILE *log = fopen(path_of(rig, "log").text, "re");
    assert_non_null(log);
    bool found = false;
    for (char line[1024]; !found && fgets(line, sizeof line, log) != NULL;)
        found = strstr(line, text) != NULL;
    (void)fclose(log);
    return found;
}

static void fail_with_log(const struct server_rig *rig, const char *complaint, int wait_status)
{
    FILE *log = fopen(path_of(rig, "log").text, "re");
    assert_non_null(log);
    for (char line[1024]; fgets(line, sizeof line, log) != NULL;)
        (void)fputs(line, stderr);
    (void)fclose(log);
    fail_msg("the server in %s %s (wait status %#x)", rig->directory, complaint,
             (unsigned)wait_status);
}

void server_rig_open(struct server_rig *rig)
{
    *rig = (struct server_rig){.reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof name;
    assert_int_equal(bind(rig->reservation, (struct sockaddr *)&name, size), 0);
    assert_int_equal(getsockname(rig->reservation, (struct sockaddr *)&name, &size), 0);
    /* Only now, so that the port is one that nobody had, and the server may still share it. */
    assert_int_equal(setsockopt(rig->reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)),
                     0);
    rig->port = ntohs(name.sin_port);
    (void)snprintf(rig->address, sizeof rig->address, "127.0.0.1:%u", rig->port);
    (void)snprintf(rig->url, sizeof rig->url, "iggy://iggy:iggy@%s", rig->address);

    const char *parent = getenv("TMPDIR");
    (void)snprintf(rig->directory, sizeof rig->directory, "%s/headrace-test-XXXXXX",
                   parent != NULL ? parent : P_tmpdir);
    assert_non_null(mkdtemp(rig->directory));
}

/* This process's, without anything that would configure the server. The caller frees it. */
static char **clean_environment(void)
{
    size_t count = 0;
    while (environ[count] != NULL)
        count++;
    char **kept = (char **)calloc(count + 1, sizeof *kept);
    assert_non_null(kept);
    for (size_t i = 0, used = 0; i < count; i++)
        if (strncmp(environ[i], "HEADRACE_", 9) != 0 && strncmp(environ[i], "IGGY_", 5) != 0)
            kept[used++] = environ[i];
    return kept;
}

static pid_t spawn(const char *const *arguments, int log)
{
    char **environment = clean_environment();
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0) {
            closefrom(STDERR_FILENO + 1); /* or the server would keep the test's sockets open */
            execve(arguments[0], (char *const *)arguments, environment);
        }
        _exit(EXIT_FAILURE);
    }
    free((void *)environment);
    assert_true(child > 0);
    return child;
}

static bool has_ended(struct server_rig *rig, int *wait_status)
{
    if (waitpid(rig->pid, wait_status, WNOHANG) != rig->pid)
        return false;
    rig->pid = 0;
    return true;
}

void server_rig_start(struct server_rig *rig)
{
    assert_int_equal(rig->pid, 0);
    struct path data = path_of(rig, "data");
    const char *arguments[ARGUMENTS_MAX] = {
        HEADRACE_BINARY,     "serve",    "--dev",      "--data-dir",
        data.text,           "--listen", rig->address, "--http-listen=off",
        "--kafka-listen=off"};
    size_t count = 0;
    while (arguments[count] != NULL)
        count++;
    for (const char *const *setting = rig->settings; setting != NULL && *setting != NULL;) {
        assert_true(count + 2 < ARGUMENTS_MAX);
        arguments[count++] = "--set";
        arguments[count++] = *setting++;
    }
    int log = open(path_of(rig, "log").text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(log >= 0);
    rig->pid = spawn(arguments, log);
    close(log);

    uint64_t deadline_us = clock_steady_us() + PATIENCE_US;
    for (int status = 0; !log_has(rig, "listening for Iggy clients"); usleep(PAUSE_US))
        if (has_ended(rig, &status) || clock_steady_us() > deadline_us)
            fail_with_log(rig, "did not start", status);
}

static void send_signal(const struct server_rig *rig, int number)
{
    /* A pid of 0 would mean the whole process group. */
    assert_true(rig->pid > 0 && kill(rig->pid, number) == 0);
}

static void await_end(struct server_rig *rig, int expected_status)
{
    int status = 0;
    uint64_t deadline_us = clock_steady_us() + PATIENCE_US;
    for (; !has_ended(rig, &status); usleep(PAUSE_US))
        if (clock_steady_us() > deadline_us)
            send_signal(rig, SIGKILL);
    if (status != expected_status || log_has(rig, "Sanitizer") || log_has(rig, "runtime error:"))
        fail_with_log(rig, "ended badly", status);
}

void server_rig_stop(struct server_rig *rig)
{
    send_signal(rig, SIGCONT);
    send_signal(rig, SIGTERM);
    await_end(rig, W_EXITCODE(0, 0));
}

void server_rig_kill(struct server_rig *rig)
{
    send_signal(rig, SIGKILL);
    await_end(rig, W_EXITCODE(0, SIGKILL));
}

void server_rig_freeze(struct server_rig *rig)
{
    send_signal(rig, SIGSTOP);
    siginfo_t event = {0};
    assert_int_equal(waitid(P_PID, (id_t)rig->pid, &event, WSTOPPED | WEXITED | WNOWAIT), 0);
    assert_int_equal(event.si_code, CLD_STOPPED);
}

void server_rig_thaw(struct server_rig *rig)
{
    send_signal(rig, SIGCONT);
}

struct hr_client *server_rig_connect(struct server_rig *rig,
                                     const struct hr_client_options *options)
{
    struct hr_error err;
    assert_true(rig->client_count < SERVER_RIG_CLIENTS_MAX);
    assert_ok(hr_client_connect(rig->url, options, &rig->clients[rig->client_count], &err));
    return rig->clients[rig->client_count++];
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return remove(path);
}

void server_rig_close(struct server_rig *rig)
{
    while (rig->client_count > 0)
        assert_int_equal(hr_client_close(rig->clients[--rig->client_count]), HR_OK);
    if (rig->pid != 0)
        server_rig_stop(rig);
    close(rig->reservation);
    assert_int_equal(nftw(rig->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

int server_rig_set_up(void **state)
{
    struct server_rig *rig = test_malloc(sizeof *rig);
    *state = rig;
    server_rig_open(rig);
    server_rig_start(rig);
    rig->client = server_rig_connect(rig, NULL);
    return 0;
}

int server_rig_tear_down(void **state)
{
    server_rig_close(*state);
    test_free(*state);
    return 0;
}
