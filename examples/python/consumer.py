"""Prints the orders that the group "billing" has not seen, until none comes for two seconds."""

import asyncio
import contextlib
import os
from datetime import timedelta

from headrace import AutoCommit, IggyClient

URL = os.environ.get("HEADRACE_URL", "iggy://iggy:iggy@127.0.0.1:8090")


async def main() -> None:
    async with IggyClient.from_connection_string(URL) as client:
        # Only processed messages are committed, so a crash may repeat some and loses none.
        commit = AutoCommit.Interval(timedelta(seconds=1))
        consumer = await client.consumer_group("billing", "shop", "orders", auto_commit=commit)
        async with consumer:
            with contextlib.suppress(TimeoutError):
                while True:
                    message = await asyncio.wait_for(anext(consumer), timeout=2)
                    place = f"{message.partition_id()}/{message.offset()}"
                    print(f"{place}: {message.payload().decode()}")


asyncio.run(main())
