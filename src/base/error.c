#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct hr_error *err, const char *cause)
{
    size_t used = strlen(err->message);
    (void)snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
}

void error_format(struct hr_error *err, enum hr_status status, const char *format, ...)
{
    if (err == NULL)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
    err->code = 0;
}

static enum hr_status status_of(int errnum)
{
    switch (errnum) {
    case ENOMEM:
        return HR_NO_MEMORY;
    case ENOSPC:
    case EDQUOT:
        return HR_DISK_FULL;
    case ENOENT:
        return HR_NOT_FOUND;
    case EAGAIN:
        return HR_WOULD_BLOCK;
    case EADDRINUSE:
        return HR_IN_USE;
    case ETIMEDOUT:
        return HR_TIMEOUT;
    case EPIPE:
    case ECONNRESET:
    case ECONNREFUSED:
        return HR_DISCONNECTED;
    default:
        return HR_IO;
    }
}

enum hr_status error_system(struct hr_error *err, int errnum, const char *format, ...)
{
    enum hr_status status = status_of(errnum);
    if (err == NULL)
        return status;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    char text[128];
    append(err, strerror_r(errnum, text, sizeof text));
    err->status = status;
    err->code = 0;
    return status;
}

void error_prefix(struct hr_error *err, const char *format, ...)
{
    if (err == NULL)
        return;
    struct hr_error cause = *err;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append(err, cause.message);
}
