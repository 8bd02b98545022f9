#include <headrace/version.h>

#define QUOTE(word) #word
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)
#define SPELLED_OUT DOTTED(HR_VERSION_MAJOR, HR_VERSION_MINOR, HR_VERSION_PATCH)

/* Standard C cannot compare strings at compile time, but GCC and Clang both do. */
#pragma GCC diagnostic ignored "-Wpedantic"
_Static_assert(__builtin_strcmp(HR_VERSION, HEADRACE_VERSION) == 0,
               "HR_VERSION differs from the project's version in CMakeLists.txt");
_Static_assert(__builtin_strcmp(HR_VERSION, SPELLED_OUT) == 0,
               "HR_VERSION differs from its three numbers");

const char *hr_version(void)
{
    return HR_VERSION;
}
