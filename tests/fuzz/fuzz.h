/* What a fuzz target provides, and what it can use. libfuzzer.c or replay.c drives it.
 *
 * By custom an input's first byte picks a parser or a mode, and the rest is parts with a separator
 * behind each: unlike a length, that survives an insertion. A property that fails aborts. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

enum { SEEDS_MAX = 256 };

struct seeds {
    struct seed {
        struct buffer input;
        bool may_be_refused;
    } items[SEEDS_MAX];
    size_t count;
};

/* A target defines these two. The first says whether the input was accepted. */
bool fuzz_run(struct bytes input);
void fuzz_sow(struct seeds *seeds);

void fuzz_execute(struct bytes input);

/* False if it is refused and should not be: a seed must not go stale when a format changes. */
MUST_USE bool fuzz_execute_seed(const struct seed *seed);

/* Seeds never make the server wait, so a slow machine is not taken for one that is silent. */
bool fuzz_is_seed(void);

_Noreturn void fuzz_fail(const char *file, int line, const char *what, const char *cause);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition, ""))

/* Expects a `struct hr_error err` in scope. */
#define require_ok(call) \
    ((call) == HR_OK ? (void)0 : fuzz_fail(__FILE__, __LINE__, #call, err.message))

/* Taking an input apart. Each result is a copy that may be changed and lasts for this input. It has
 * a block of its exact size, so that ASan sees any read beyond it. */

struct bytes fuzz_copy(struct bytes bytes);
struct bytes fuzz_part(struct bytes *rest);
char *fuzz_text(struct bytes bytes);

/* 0 if there is none. */
uint8_t fuzz_byte(struct bytes *rest);

/* Making seeds. The first two begin one, with its first byte. */

struct buffer *seed_add(struct seeds *seeds, unsigned first);
struct buffer *seed_add_refused(struct seeds *seeds, unsigned first);
void seed_end_part(struct buffer *seed);
void seed_put_part(struct buffer *seed, struct bytes part);
void seeds_free(struct seeds *seeds);

/* Appends the content of a file. False if it does not exist. */
MUST_USE bool fuzz_read_file(const char *path, struct buffer *out);

/* Whether `encoded` holds these bytes. Frees it. */
MUST_USE bool fuzz_encoded_as(struct buffer *encoded, struct bytes expected);
