"""Sends three orders, and waits until the server has stored them."""

import asyncio
import os

from headrace import IggyClient, Partitioning, ProducerSendError, SendMessage

URL = os.environ.get("HEADRACE_URL", "iggy://iggy:iggy@127.0.0.1:8090")


async def main() -> None:
    async with IggyClient.from_connection_string(URL) as client:
        # Creates the stream and the topic if they are missing.
        producer = await client.producer("shop", "orders", topic_partitions_count=3)
        orders = [SendMessage(f"order {n}", user_headers={"total": 10 * n}) for n in range(3)]
        try:
            # One customer's orders share a partition, and so keep their order.
            response = await producer.send_with_partitioning(
                orders, Partitioning.messages_key("ann")
            )
        except ProducerSendError as error:
            raise SystemExit(f"{len(error.failed)} orders were not sent: {error.cause}") from error
        for stored in response.confirmations:
            print(f"stored in partition {stored.partition_id} from offset {stored.base_offset}")


asyncio.run(main())
