#include "rig/transcript.h"

#include <stdio.h>

static void capture(const struct logger *logger, enum logger_level level, const char *message)
{
    (void)level;
    struct transcript *transcript = CONTAINER_OF(logger, struct transcript, logger);
    pthread_mutex_lock(&transcript->lock);
    buffer_put(&transcript->text, message, strlen(message));
    buffer_put_u8(&transcript->text, '\n');
    pthread_mutex_unlock(&transcript->lock);
}

void transcript_init(struct transcript *transcript)
{
    *transcript = (struct transcript){.logger = {.level = LOGGER_WARN, .capture = capture}};
    pthread_mutex_init(&transcript->lock, NULL);
}

void transcript_destroy(struct transcript *transcript)
{
    buffer_free(&transcript->text);
    pthread_mutex_destroy(&transcript->lock);
}

void transcript_clear(struct transcript *transcript)
{
    pthread_mutex_lock(&transcript->lock);
    transcript->text.size = 0;
    pthread_mutex_unlock(&transcript->lock);
}

bool transcript_has(struct transcript *transcript, const char *text)
{
    pthread_mutex_lock(&transcript->lock);
    bool found = transcript->text.size > 0 &&
                 memmem(transcript->text.data, transcript->text.size, text, strlen(text)) != NULL;
    pthread_mutex_unlock(&transcript->lock);
    return found;
}

void transcript_print(struct transcript *transcript)
{
    pthread_mutex_lock(&transcript->lock);
    (void)fprintf(stderr, "%.*s", BYTES_TEXT(buffer_bytes(&transcript->text)));
    pthread_mutex_unlock(&transcript->lock);
}
