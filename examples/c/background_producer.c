/* Queues orders for shop/orders one at a time, and leaves batching and retrying to the library.
 *
 * Usage: background_producer [URL] */
#include <headrace/headrace.h>
#include <stdio.h>
#include <stdlib.h>

enum { ORDER_COUNT = 10000 };

/* Waits only while the producer's buffer is full. The message is copied. */
static enum hr_status queue_order(struct hr_producer *producer, int number, struct hr_error *err)
{
    char text[32];
    int size = snprintf(text, sizeof text, "order %d", number);
    struct hr_message message = {
        .struct_size = sizeof message, .payload = text, .payload_size = (size_t)size};
    return hr_producer_send(producer, &message, 1, NULL, NULL, err);
}

static enum hr_status produce(struct hr_client *client, struct hr_error *err)
{
    struct hr_producer_options options = {
        .struct_size = sizeof options, .mode = HR_PRODUCER_BACKGROUND, .linger_us = 5000};
    struct hr_producer *producer = NULL;
    enum hr_status status =
        hr_producer_create(client, hr_topic_by_name("shop", "orders"), &options, &producer, err);
    for (int number = 0; status == HR_OK && number < ORDER_COUNT; number++)
        status = queue_order(producer, number, err);

    /* Only this says that they are stored. It fails if any of them is not. */
    if (status == HR_OK)
        status = hr_producer_shutdown(producer, NULL, err);
    if (status == HR_OK)
        printf("stored %d orders\n", ORDER_COUNT);
    hr_producer_free(producer);
    return status;
}

static const char *server_url(int argc, char **argv)
{
    const char *url = argc > 1 ? argv[1] : getenv("HEADRACE_URL");
    return url != NULL ? url : "iggy://iggy:iggy@127.0.0.1:8090"; /* headrace serve --dev */
}

int main(int argc, char **argv)
{
    struct hr_error err;
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_connect(server_url(argc, argv), NULL, &client, &err);
    if (status == HR_OK)
        status = produce(client, &err);
    if (status != HR_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    hr_client_close(client);
    return status == HR_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
