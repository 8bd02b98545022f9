"""Queues a thousand orders one at a time, and lets the producer batch them."""

import asyncio
import os
from datetime import timedelta

from headrace import BackgroundProducerConfig, IggyClient, SendMessage

URL = os.environ.get("HEADRACE_URL", "iggy://iggy:iggy@127.0.0.1:8090")


async def main() -> None:
    async with IggyClient.from_connection_string(URL) as client:
        mode = BackgroundProducerConfig(linger_time=timedelta(milliseconds=5))
        producer = await client.producer("shop", "orders", mode=mode, topic_partitions_count=3)
        # Leaving the block flushes, and raises ProducerSendError if any message has failed.
        async with producer:
            for n in range(1000):
                await producer.send_one(SendMessage(f"queued order {n}"))
        print("all 1000 orders are stored")


asyncio.run(main())
