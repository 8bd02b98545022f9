/* A target under libFuzzer. --seeds=DIR, a flag that libFuzzer leaves alone, first writes the
 * target's seeds there. */
#include <limits.h>
#include <stdio.h>

#include "fuzz/fuzz.h"

#define SEEDS_FLAG "--seeds="

// NOLINTBEGIN(misc-use-internal-linkage): libFuzzer calls them.
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
// NOLINTEND(misc-use-internal-linkage)

static void write_seeds(const char *directory)
{
    struct seeds seeds = {0};
    fuzz_sow(&seeds);
    for (size_t i = 0; i < seeds.count; i++) {
        const struct buffer *input = &seeds.items[i].input;
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/seed-%zu", directory, i);
        FILE *file = fopen(path, "wbe");
        require(file != NULL);
        require(fwrite(input->data, 1, input->size, file) == input->size);
        require(fclose(file) == 0);
    }
    seeds_free(&seeds);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    for (int i = 1; i < *count; i++)
        if (strncmp((*arguments)[i], SEEDS_FLAG, strlen(SEEDS_FLAG)) == 0)
            write_seeds((*arguments)[i] + strlen(SEEDS_FLAG));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_execute((struct bytes){data, size});
    return 0;
}
