/* What `headrace bench` is asked to measure. */
#pragma once

#include "cli/connection.h"

enum bench_mode { BENCH_PRODUCE, BENCH_CONSUME, BENCH_END_TO_END, BENCH_BACKGROUND };
enum bench_durability { BENCH_REPLICATED, BENCH_PERSISTED };

struct bench_settings {
    struct connection connection;
    unsigned mode;         /* an enum bench_mode */
    const char **operands; /* while the settings load */
    uint64_t message_size;
    uint64_t batch_size;
    uint64_t connections;
    uint64_t in_flight;
    uint64_t partitions;
    unsigned durability;  /* an enum bench_durability */
    uint64_t duration_us; /* this and the next two are 0 if not given */
    uint64_t bytes;
    uint64_t rate;
    bool checksums;
    bool json;
};

extern const struct settings_table bench_settings_table;
extern const char *const bench_mode_names[];
extern const char *const bench_durability_names[];

/* As settings_load(), for the words after "bench", of which one may name the mode. */
MUST_USE enum hr_status bench_settings_load(char *const *arguments, struct bench_settings *out,
                                            enum settings_request *request, struct hr_error *err);

void bench_settings_print_help(FILE *out);
