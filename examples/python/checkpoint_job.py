"""Adds up what each customer has ordered and paid, exactly, however often it is killed.

Its input is the topics shop/orders and shop/payments, with messages such as "alice 12", and cuts:

    headrace barrier define ledger --topic shop/orders --topic shop/payments --interval 1s --pin
    python checkpoint_job.py ledger.json

It reads both topics up to a cut, and then saves the totals together with that cut. A cut holds no
payment without the order that it answers, so no checkpoint shows a customer in credit.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from headrace import AutoCommit, BarrierCut, CutReader, IggyClient, IggyConsumer

URL = os.environ.get("HEADRACE_URL", "iggy://iggy:iggy@127.0.0.1:8090")
GROUP = "ledger"
TOPICS = {"shop.orders": "orders", "shop.payments": "payments"}  # by their names in a cut


def load(path: Path) -> Any:
    if path.exists():
        return json.loads(path.read_text())
    return {"epoch": 0, "offsets": [], "totals": {topic: {} for topic in TOPICS.values()}}


def save(path: Path, cut: BarrierCut, totals: dict[str, dict[str, int]]) -> None:
    """All or nothing. With the offsets, it can go on even once the group has dropped that cut."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("w") as file:
        json.dump({"epoch": cut.epoch, "offsets": [*cut.offsets.items()], "totals": totals}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


async def add_up(consumer: IggyConsumer, cut: BarrierCut, totals: dict[str, int]) -> None:
    await consumer.stop_at_cut(cut)
    async for message in consumer:
        customer, amount = message.payload().decode().split()
        totals[customer] = totals.get(customer, 0) + int(amount)


async def main(path: Path) -> None:
    checkpoint = load(path)
    epoch, totals = checkpoint["epoch"], checkpoint["totals"]
    async with IggyClient.from_connection_string(URL) as client:
        # It stores no offsets in the server: the checkpoint alone says where it is.
        consumers = {
            topic: await client.consumer(GROUP, "shop", topic, auto_commit=AutoCommit.Disabled())
            for topic in TOPICS.values()
        }
        for (name, partition), offset in checkpoint["offsets"]:
            consumers[TOPICS[name]].seek(partition, offset)

        reader = CutReader(client)
        while True:
            cut = await reader.latest_complete_cut(GROUP)
            if cut is None or cut.epoch <= epoch:
                await asyncio.sleep(0.1)
                continue
            for topic, consumer in consumers.items():
                await add_up(consumer, cut, totals[topic])
            save(path, cut, totals)
            epoch = cut.epoch
            print(f"cut {epoch}: {json.dumps(totals)}", flush=True)


if len(sys.argv) != 2:
    sys.exit("usage: checkpoint_job.py CHECKPOINT_FILE")
asyncio.run(main(Path(sys.argv[1])))
