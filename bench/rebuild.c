/* Times a mirror's rebuild. It fills an empty server with topics, and at each of the counts builds
 * several mirrors from nothing. It prints their times in seconds as JSON, by the count.
 *
 * Usage: rebuild URL ROUNDS COUNT... */
#include <headrace/headrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TOPICS_PER_STREAM = 1000 };

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void require(enum hr_status status, const struct hr_error *err)
{
    if (status == HR_OK)
        return;
    (void)fprintf(stderr, "rebuild: %s\n", err->message);
    exit(EXIT_FAILURE);
}

static void add_topic(struct hr_client *client, unsigned long number)
{
    struct hr_error err;
    char stream[32], topic[32];
    (void)snprintf(stream, sizeof stream, "stream-%lu", number / TOPICS_PER_STREAM);
    (void)snprintf(topic, sizeof topic, "topic-%lu", number);
    if (number % TOPICS_PER_STREAM == 0)
        require(hr_stream_create(client, stream, NULL, NULL, &err), &err);
    require(hr_topic_create(client, hr_by_name(stream), topic, NULL, NULL, &err), &err);
}

static double time_rebuild(struct hr_client *client, unsigned long topics)
{
    struct hr_error err;
    struct hr_mirror *mirror = NULL;
    const struct hr_mirror_event_info *event = NULL;
    double began = now_seconds();
    require(hr_mirror_create(client, NULL, &mirror, &err), &err);
    require(hr_mirror_next(mirror, HR_UNLIMITED, &event, &err), &err);
    double seconds = now_seconds() - began;

    const struct hr_mirror_view_info *view = NULL;
    require(hr_mirror_view(mirror, (uint8_t[]){HR_CHANGES_TOPICS}, 1, &view, &err), &err);
    for (const struct hr_metadata *item = view->items; item != NULL; item = item->next)
        topics--;
    if (topics != 0)
        require(HR_DAMAGED, &(struct hr_error){.message = "the mirror has other topics"});
    hr_info_free(view);
    hr_info_free(event);
    hr_mirror_free(mirror);
    return seconds;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        (void)fputs("Usage: rebuild URL ROUNDS COUNT...\n", stderr);
        return 2;
    }
    struct hr_error err;
    struct hr_client *client = NULL;
    require(hr_client_connect(argv[1], NULL, &client, &err), &err);
    unsigned long rounds = strtoul(argv[2], NULL, 10);
    unsigned long topics = 0;
    for (int i = 3; i < argc; i++) {
        for (unsigned long count = strtoul(argv[i], NULL, 10); topics < count; topics++)
            add_topic(client, topics);
        (void)printf("%s\"%lu\":[", i == 3 ? "{" : ",", topics);
        for (unsigned long round = 0; round < rounds; round++)
            (void)printf("%s%.6f", round > 0 ? "," : "", time_rebuild(client, topics));
        (void)printf("]");
    }
    (void)puts("}");
    hr_client_close(client);
    return EXIT_SUCCESS;
}
