"""Prints what happens to streams and topics, until nothing does for two seconds.

It keeps its place in the file that it is given, so the next run prints only what is new.
"""

import asyncio
import contextlib
import os
import sys

from headrace import IggyClient, MetadataChangeGroup, MetadataMirror, MetadataMirrorEvent

URL = os.environ.get("HEADRACE_URL", "iggy://iggy:iggy@127.0.0.1:8090")


def show(mirror: MetadataMirror, event: MetadataMirrorEvent) -> None:
    if event.is_rebuilt:  # the first run, or the server no longer has all that was missed
        for stream in mirror.streams():
            for topic in mirror.topics(stream.stream_id):
                print(f"present: {stream.name}/{topic.name}")
    for record in event.records:
        print(f"{record.kind}: {getattr(record.change, 'name', '')}")


async def main(state_file: str) -> None:
    async with IggyClient.from_connection_string(URL) as client:
        groups = [MetadataChangeGroup.Streams, MetadataChangeGroup.Topics]
        async with await client.metadata_mirror(groups=groups, state_file=state_file) as mirror:
            with contextlib.suppress(TimeoutError):
                while True:
                    show(mirror, await asyncio.wait_for(anext(mirror), timeout=2))
                    # Saved after acting, so a crash may repeat an event and loses none.
                    await mirror.save_to_file(state_file)


if len(sys.argv) != 2:
    sys.exit("usage: watch_topics.py STATE_FILE")
asyncio.run(main(sys.argv[1]))
