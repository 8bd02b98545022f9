/* A target as an ordinary test. It runs the seeds, a few fixed mutations of each, and the inputs in
 * found/ that have once failed; or else only the files that it is given. */
#include <glob.h>
#include <stdio.h>

#include "fuzz/fuzz.h"
#include "rig/dice.h"

enum { MUTATIONS = 4 };

static void run_mutation(struct bytes seed, struct dice *dice)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    struct buffer input = {0};
    require(buffer_assign(&input, seed));
    if (dice_one_in(dice, 4))
        input.size = dice_below(dice, input.size);
    else
        input.data[dice_below(dice, input.size)] = extremes[dice_below(dice, sizeof extremes)];
    fuzz_execute(buffer_bytes(&input));
    buffer_free(&input);
}

static void run_seeds(void)
{
    struct seeds seeds = {0};
    fuzz_sow(&seeds);
    require(seeds.count > 0);
    unsigned refused = 0;
    for (size_t i = 0; i < seeds.count; i++) {
        (void)fprintf(stderr, "seed-%zu\n", i);
        if (!fuzz_execute_seed(&seeds.items[i])) {
            (void)fprintf(stderr, "is refused\n");
            refused++;
        }
        struct dice dice = {i};
        for (unsigned round = 0; round < MUTATIONS; round++)
            run_mutation(buffer_bytes(&seeds.items[i].input), &dice);
    }
    seeds_free(&seeds);
    require(refused == 0);
}

static void run_files(char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(stderr, "%s\n", paths[i]);
        struct buffer input = {0};
        require(fuzz_read_file(paths[i], &input));
        fuzz_execute(buffer_bytes(&input));
        buffer_free(&input);
    }
}

int main(int count, char **arguments)
{
    if (count > 1) {
        run_files(arguments + 1, (size_t)count - 1);
        return 0;
    }
    run_seeds();
    glob_t found = {0};
    int result = glob(HEADRACE_CHECKOUT "/tests/fuzz/found/" FUZZ_NAME "-*", 0, NULL, &found);
    require(result == 0 || result == GLOB_NOMATCH);
    run_files(found.gl_pathv, found.gl_pathc);
    globfree(&found);
    return 0;
}
