#include "client/errors.h"

#include <string.h>

#include "wire/iggy/codes.h"

void error_add_code(struct hr_error *err, enum hr_status status)
{
    if (err != NULL)
        err->code = iggy_code_of_status(status);
}

enum hr_status error_of_status(struct hr_error *err, enum hr_status status)
{
    if (err == NULL)
        return status;
    error_format(err, status, "%s", hr_status_name(status));
    for (char *at = err->message; (at = strchr(at, '_')) != NULL;)
        *at = ' ';
    error_add_code(err, status);
    return status;
}
