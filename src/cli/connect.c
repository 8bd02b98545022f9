#include "cli/connect.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/command.h"

#define PROGRAM "headrace-connect"

static enum hr_status replace_process(char **words, struct hr_error *err)
{
    if (!HEADRACE_HAS_CONNECT)
        return error_set(
            err, HR_NOT_FOUND,
            "the connectors are not in the Python wheel, nor in any other build with "
            "HEADRACE_CONNECT=OFF; the .deb, the container and `./dev build` have them");
    char path[PATH_MAX + sizeof PROGRAM] = "";
    if (readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        return error_system(err, errno, "cannot find " PROGRAM ": read /proc/self/exe");
    char *slash = strrchr(path, '/');
    memcpy(slash != NULL ? slash + 1 : path, PROGRAM, sizeof PROGRAM);
    words[0] = path;
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the kernel gave the path */
    execv(path, words);
    words[0] = NULL;
    if (errno == ENOENT)
        return error_set(err, HR_NOT_FOUND,
                         "this command needs " PROGRAM ", which is built and installed beside "
                         "headrace, but there is no %.300s",
                         path);
    return error_system(err, errno, "cannot run %.300s", path);
}

int connect_exec(int argc, char **argv)
{
    struct hr_error err;
    char **words = calloc((size_t)argc + 2, sizeof *words);
    if (words != NULL)
        memcpy(words + 1, argv, (size_t)argc * sizeof *words);
    (void)(words != NULL ? replace_process(words, &err) : error_no_memory(&err));
    free(words);
    command_complain("%s", err.message);
    return COMMAND_FAILED;
}
