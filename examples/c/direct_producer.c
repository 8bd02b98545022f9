/* Sends three orders to shop/orders, which it creates if need be, and waits until they are stored.
 *
 * Usage: direct_producer [URL] */
#include <headrace/headrace.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ORDER_COUNT = 3 };

static enum hr_status send_orders(struct hr_producer *producer, struct hr_error *err)
{
    const char *const orders[ORDER_COUNT] = {"2 loaves", "1 sack of flour", "6 rolls"};
    const struct hr_pair header = {hr_text("till"), hr_text("front")};
    struct hr_message messages[ORDER_COUNT];
    for (int i = 0; i < ORDER_COUNT; i++)
        messages[i] = (struct hr_message){.struct_size = sizeof messages[i],
                                          .payload = orders[i],
                                          .payload_size = strlen(orders[i]),
                                          .headers = &header,
                                          .header_count = 1};

    /* Also after a failure, the report says which of them are stored. */
    struct hr_report *report = NULL;
    enum hr_status status = hr_producer_send(producer, messages, ORDER_COUNT, NULL, &report, err);
    for (size_t i = 0; report != NULL && i < report->receipt_count; i++) {
        const struct hr_receipt *receipt = &report->receipts[i];
        printf("stored %" PRIu32 " orders in partition %" PRIu32 ", from offset %" PRIu64 "\n",
               receipt->count, receipt->partition, receipt->first_offset);
    }
    hr_report_free(report);
    return status;
}

static enum hr_status produce(struct hr_client *client, struct hr_error *err)
{
    struct hr_producer *producer = NULL;
    enum hr_status status =
        hr_producer_create(client, hr_topic_by_name("shop", "orders"), NULL, &producer, err);
    if (status == HR_OK)
        status = send_orders(producer, err);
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
