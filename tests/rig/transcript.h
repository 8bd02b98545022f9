/* A logger that keeps its warnings and errors for a test to search. Any thread. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "support/logger.h"

struct transcript {
    struct logger logger;
    pthread_mutex_t lock;
    struct buffer text;
};

void transcript_init(struct transcript *transcript);
void transcript_destroy(struct transcript *transcript);
void transcript_clear(struct transcript *transcript);
bool transcript_has(struct transcript *transcript, const char *text);
void transcript_print(struct transcript *transcript);
