/* Prints what has happened to the topics since its last run, which ./topics.mirror remembers.
 *
 * Usage: mirror [URL] */
#include <headrace/headrace.h>
#include <stdio.h>
#include <stdlib.h>

static enum hr_status print_topics(struct hr_mirror *mirror, struct hr_error *err)
{
    const struct hr_mirror_view_info *view = NULL;
    enum hr_status status = hr_mirror_view(mirror, (uint8_t[]){HR_CHANGES_TOPICS}, 1, &view, err);
    if (status != HR_OK)
        return status;
    for (const struct hr_metadata *topic = view->items; topic != NULL; topic = topic->next)
        printf("there is %s\n", topic->name);
    hr_info_free(view);
    return HR_OK;
}

/* Until a second passes in which nothing changes. */
static enum hr_status follow(struct hr_mirror *mirror, const char *path, struct hr_error *err)
{
    const struct hr_mirror_event_info *event = NULL;
    enum hr_status status = HR_OK;
    while (status == HR_OK && (status = hr_mirror_next(mirror, 1000000, &event, err)) == HR_OK) {
        for (const struct hr_metadata *record = event->records; record; record = record->next)
            printf("%s %s\n", hr_change_kind_name(record->kind), record->name);
        if (event->is_rebuilt)
            status = print_topics(mirror, err);
        hr_info_free(event);
        if (status == HR_OK)
            status = hr_mirror_save_file(mirror, path, err);
    }
    return status == HR_NO_MESSAGE ? HR_OK : status;
}

static const char *server_url(int argc, char **argv)
{
    const char *url = argc > 1 ? argv[1] : getenv("HEADRACE_URL");
    return url != NULL ? url : "iggy://iggy:iggy@127.0.0.1:8090"; /* headrace serve --dev */
}

int main(int argc, char **argv)
{
    struct hr_mirror_options options = {.struct_size = sizeof options,
                                        .groups = (uint8_t[]){HR_CHANGES_TOPICS},
                                        .group_count = 1,
                                        .saved_file = "topics.mirror"};
    struct hr_error err;
    struct hr_client *client = NULL;
    struct hr_mirror *mirror = NULL;
    enum hr_status status = hr_client_connect(server_url(argc, argv), NULL, &client, &err);
    if (status == HR_OK)
        status = hr_mirror_create(client, &options, &mirror, &err);
    if (status == HR_OK)
        status = follow(mirror, options.saved_file, &err);
    if (status != HR_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    hr_mirror_free(mirror);
    hr_client_close(client);
    return status == HR_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
