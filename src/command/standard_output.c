#include "command/standard_output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum hr_status standard_output_write(struct bytes bytes, struct hr_error *err)
{
    while (bytes.size > 0) {
        ssize_t written = write(STDOUT_FILENO, bytes.data, bytes.size);
        if (written >= 0)
            bytes = (struct bytes){bytes.data + written, bytes.size - (size_t)written};
        /* Some parents leave their end of a pipe non-blocking. */
        else if (errno != EAGAIN || poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1) < 0)
            return errno == EPIPE || errno == EINTR
                       ? error_set(err, HR_CANCELLED, "standard output is no longer read")
                       : error_system(err, errno, "cannot write to standard output");
    }
    return HR_OK;
}

bool standard_output_is_unread(void)
{
    return poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, 0) > 0;
}
