#include "base/random.h"

#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

void random_fill(void *out, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t count = getrandom((uint8_t *)out + filled, size - filled, 0);
        assert(count > 0 || errno == EINTR); /* nothing else can fail since Linux 3.17 */
        if (count > 0)
            filled += (size_t)count;
    }
}
