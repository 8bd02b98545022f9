"""The example job is killed again and again, and the server once, while customers order and pay."""

import asyncio
import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

from harness import CHECKOUT, FULL
from harness.barriers import Barrier
from harness.package import until
from harness.server import Server, clean_environment
from harness.waiting import DEADLINE_SECONDS
from headrace import IggyClient, IggyError, SendMessage

JOB = CHECKOUT / "examples" / "python" / "checkpoint_job.py"
SEED = int(os.environ.get("HEADRACE_TEST_SEED") or 1)
KILLS = 40 if FULL else 5
TOPICS = "orders", "payments"
PARTITIONS = 3


class Shop:
    """Customers, who pay once their order is acknowledged, and somebody who takes cuts."""

    def __init__(self, iggy: IggyClient):
        self.iggy, self.is_open = iggy, True
        self.totals = {topic: Counter() for topic in TOPICS}

    async def serve(self, customer: str) -> None:
        chance = random.Random(f"{SEED} {customer}")
        producers = {topic: await self.iggy.producer("shop", topic) for topic in TOPICS}
        while self.is_open:
            amount = chance.randint(1, 1000)
            for topic, producer in producers.items():
                await producer.send_one(SendMessage(f"{customer} {amount}"))
                self.totals[topic][customer] += amount
            await asyncio.sleep(0.002)

    async def cut(self) -> None:
        while self.is_open:
            try:
                await self.iggy.trigger_barrier("ledger")
            except IggyError as error:
                if error.status != "disconnected":
                    raise
            await asyncio.sleep(0.02)


class Job:
    def __init__(self, server: Server, path: Path):
        self.server, self.path, self.seen = server, path, []

    async def __aenter__(self) -> "Job":
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-W", "error", JOB, self.path),
            env=clean_environment() | {"HEADRACE_URL": self.server.url},
            stdout=asyncio.subprocess.PIPE,
        )
        return self

    async def checkpoint(self) -> int:
        """Waits for the next, and gives its epoch."""
        line = await asyncio.wait_for(self.process.stdout.readline(), DEADLINE_SECONDS)
        assert line, "the job has ended"
        self.seen.append(checkpoint := json.loads(self.path.read_text()))
        return checkpoint["epoch"]

    async def __aexit__(self, *_) -> None:
        if self.process.returncode is None:
            self.process.kill()
        await self.process.communicate()


def totals_below(offsets: list, logs: dict[tuple[str, int], list[bytes]]) -> dict[str, Counter]:
    totals = {topic: Counter() for topic in TOPICS}
    for (name, partition), offset in offsets:
        topic = name.removeprefix("shop.")
        for customer, amount in map(bytes.split, logs[topic, partition][:offset]):
            totals[topic][customer.decode()] += int(amount)
    return totals


async def test_the_job_recovers_exact_totals(server, client, iggy, tmp_path):
    topics = [client.make_topic(name, PARTITIONS) for name in TOPICS]
    Barrier(client, "ledger").define(*topics, retained=50, pins=True)
    chance, shop, job = random.Random(SEED), Shop(iggy), Job(server, tmp_path / "ledger.json")
    async with asyncio.TaskGroup() as tasks:
        for work in [*map(shop.serve, ["alice", "bob", "carol"]), shop.cut()]:
            tasks.create_task(work)
        await until(lambda: len(shop.totals["payments"]) == 3)
        for number in range(KILLS):
            async with job:
                for _ in range(chance.randint(1, 3)):
                    await job.checkpoint()
                await asyncio.sleep(chance.uniform(0, 0.15))  # about one round of the job
                if number == KILLS // 2:
                    await asyncio.to_thread(server.restart, kill=True)
        shop.is_open = False

    last = await iggy.trigger_barrier("ledger")
    async with job:
        while await job.checkpoint() < last.epoch:
            continue
    assert job.seen[-1]["totals"] == shop.totals

    client = server.login()
    logs = {(t[1], n): client.payloads(t, n) for t in topics for n in range(PARTITIONS)}
    assert len({checkpoint["epoch"] for checkpoint in job.seen}) > KILLS
    for checkpoint in job.seen:
        totals = totals_below(checkpoint["offsets"], logs)
        assert checkpoint["totals"] == totals
        assert totals["payments"] <= totals["orders"]
