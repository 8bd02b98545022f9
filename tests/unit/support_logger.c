#include "rig/check.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "support/logger.h"

struct piped {
    struct logger logger;
    int read_fd;
    char text[4096];
};

static void open_pipe(struct piped *log, enum logger_level level)
{
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    *log = (struct piped){.logger = {.level = level, .fd = fds[1]}, .read_fd = fds[0]};
}

static void drain_pipe(struct piped *log)
{
    close(log->logger.fd);
    assert_true(read(log->read_fd, log->text, sizeof log->text - 1) > 0);
    close(log->read_fd);
}

static void a_line_has_time_level_and_escaped_message(void **state)
{
    (void)state;
    struct piped log;
    open_pipe(&log, LOGGER_WARN);
    logger_debug(&log.logger, "dropped");
    logger_info(&log.logger, "dropped");
    logger_warn(&log.logger, "user %s", "a\nb");
    drain_pipe(&log);
    assert_int_equal(
        fnmatch("2[0-9]?[0-9]-[01]?-[0-3]?T??:??:??.???Z WARN  user a\\\\x0ab\n", log.text, 0), 0);
}

static void a_long_message_stays_one_line(void **state)
{
    (void)state;
    char message[3000] = "";
    memset(message, '\n', sizeof message - 1);
    struct piped log;
    open_pipe(&log, LOGGER_DEBUG);
    logger_error(&log.logger, "%s", message);
    drain_pipe(&log);
    assert_ptr_equal(strchr(log.text, '\n'), log.text + strlen(log.text) - 1);
}

static void expect_capture(const struct logger *logger, enum logger_level level,
                           const char *message)
{
    (void)logger;
    check_expected(level);
    check_expected_ptr(message);
}

static void a_capture_receives_the_bare_message(void **state)
{
    (void)state;
    struct logger logger = {.level = LOGGER_INFO, .fd = -1, .capture = expect_capture};
    expect_value(expect_capture, level, LOGGER_ERROR);
    expect_string(expect_capture, message, "tab\\x09");
    logger_error(&logger, "tab\t");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_has_time_level_and_escaped_message),
        cmocka_unit_test(a_long_message_stays_one_line),
        cmocka_unit_test(a_capture_receives_the_bare_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
