/* The version of these headers, and of the library that a program runs with. */
#ifndef HEADRACE_VERSION_H
#define HEADRACE_VERSION_H

#include <headrace/status.h>

#define HR_VERSION_MAJOR 0
#define HR_VERSION_MINOR 1
#define HR_VERSION_PATCH 0
#define HR_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

/* The library's own HR_VERSION, as a static string. Any thread. */
HR_API const char *hr_version(void);

#ifdef __cplusplus
}
#endif

#endif
