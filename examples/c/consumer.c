/* Prints the orders in shop/orders that the group "billing" has not read yet. Run a producer first.
 *
 * Usage: consumer [URL] */
#include <headrace/headrace.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static enum hr_status print_orders(struct hr_consumer *consumer, struct hr_error *err)
{
    const struct hr_polled_message *message = NULL;
    enum hr_status status;
    while ((status = hr_consumer_next(consumer, HR_UNLIMITED, &message, err)) == HR_OK) {
        printf("%" PRIu32 "/%" PRIu64 ": %.*s\n", message->partition, message->offset,
               (int)message->payload_size, (const char *)message->payload);
        hr_consumer_done(consumer);
    }
    return status == HR_END_REACHED ? HR_OK : status;
}

static enum hr_status consume(struct hr_client *client, struct hr_error *err)
{
    /* Without `stop_at_end` it would wait for new orders. */
    struct hr_consumer_ref group = {.ref = hr_by_name("billing"), .is_group = true};
    struct hr_consumer_options options = {
        .struct_size = sizeof options, .consumer = &group, .stop_at_end = true};
    struct hr_consumer *consumer = NULL;
    enum hr_status status =
        hr_consumer_create(client, hr_topic_by_name("shop", "orders"), &options, &consumer, err);
    if (status == HR_OK)
        status = print_orders(consumer, err);

    /* Closing stores how far the group has come, and so can fail too. */
    enum hr_status closed = hr_consumer_close(consumer, status == HR_OK ? err : NULL);
    return status != HR_OK ? status : closed;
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
        status = consume(client, &err);
    if (status != HR_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    hr_client_close(client);
    return status == HR_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
