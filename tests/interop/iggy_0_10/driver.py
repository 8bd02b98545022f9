"""A preview of Iggy's Python SDK under a test's control: a command in JSON on each line of input,
and its result on a line of output. The program in `rust` takes the same commands, and more."""

import asyncio
import json
import sys

from apache_iggy import (
    AutoCommit,
    AutoCommitWhen,
    BackgroundProducerConfig,
    Consumer,
    IggyClient,
    IggyError,
    MetadataChangeGroup,
    MetadataChangePhase,
    MetadataChangeStart,
    MetadataChangeStatus,
    MetadataStreamDeleted,
    MetadataTopicDeleted,
    PollingStrategy,
    ProducerSendError,
    ReceiveMessage,
    SendMessage,
    StreamOptions,
)

PAGE = 2  # so that every scan and most catching up takes several pages


def row(message: ReceiveMessage) -> list:
    return [message.partition_id(), message.offset(), message.payload().decode()]


class Mirror:
    """The names of all streams and topics, kept from the change log alone."""

    def __init__(self):
        self.names: dict[tuple[int, int | None], str] = {}
        self.start = MetadataChangeStart.Current()

    async def catch_up(self, client: IggyClient) -> dict:
        groups = [MetadataChangeGroup.Streams, MetadataChangeGroup.Topics]
        rebuilt_after = []
        while True:
            page = await client.get_metadata_changes(self.start, groups=groups, limit=PAGE)
            if page.status in (MetadataChangeStatus.Expired, MetadataChangeStatus.Reset):
                rebuilt_after.append(str(page.status))
                self.names, self.start = {}, MetadataChangeStart.Current()
                continue
            assert page.status == MetadataChangeStatus.Ok
            for entry in [item.body for item in page.items] + [r.change for r in page.records]:
                self.apply(entry)
            if token := page.current_page_token:
                self.start = MetadataChangeStart.Current(token)
            else:
                self.start = MetadataChangeStart.After(page.next)
            if page.phase == MetadataChangePhase.Changes and not page.has_more:
                break
        paths = [
            name if topic is None else f"{self.names[stream, None]}/{name}"
            for (stream, topic), name in self.names.items()
        ]
        return {"names": paths, "rebuilt_after": rebuilt_after}

    def apply(self, entry) -> None:
        key = entry.stream_id, getattr(entry, "topic_id", None)
        if isinstance(entry, MetadataStreamDeleted):
            self.names = {k: name for k, name in self.names.items() if k[0] != entry.stream_id}
        elif isinstance(entry, MetadataTopicDeleted):
            self.names.pop(key, None)
        else:
            self.names[key] = entry.name


class Driver:
    """Each public method is a command."""

    def __init__(self, client: IggyClient):
        self._client = client
        self._mirror = Mirror()
        self._last_polled: ReceiveMessage | None = None
        self._coming: asyncio.Future | None = None

    async def create_stream(self, name: str, key: str) -> str:
        await self._client.create_stream(name, StreamOptions(encryption_key=key))
        return (await self._client.get_stream(name)).encryption_key_fingerprint

    async def open_producer(self, stream: str, topic: str, background: bool = False) -> None:
        mode = BackgroundProducerConfig() if background else None
        self._producer = await self._client.producer(stream, topic, mode=mode)

    async def send(self, payloads: list[str]) -> None:
        await self._producer.send([SendMessage(payload) for payload in payloads])

    async def close_producer(self) -> list[str]:
        """This SDK does not tell of background sends that it gave up."""
        await self._producer.shutdown()
        return []

    async def poll(self, stream: str, topic: str, resume: bool) -> list:
        last = self._last_polled if resume else None
        start = PollingStrategy.Offset(last.offset() + 1) if last else PollingStrategy.First()
        messages = await self._client.poll_messages(
            stream,
            topic,
            consumer=Consumer.Single(0),
            partition_id=0,
            polling_strategy=start,
            context=last.context() if last else None,
            count=1000,
            auto_commit=False,
        )
        self._last_polled = messages[-1] if messages else last
        return [row(message) for message in messages]

    async def join(self, stream: str, topic: str, name: str, count: int, commit_on_read: bool):
        on_read = AutoCommit.When(AutoCommitWhen.PollingMessages())
        self._commits_by_hand = not commit_on_read
        self._consumer = await self._client.consumer_group(
            name,
            stream,
            topic,
            polling_strategy=PollingStrategy.Next(),
            batch_length=count,
            auto_commit=on_read if commit_on_read else AutoCommit.Disabled(),
        )
        self._messages = self._consumer.iter_messages()

    async def read(self, wait_ms: int) -> dict:
        """What comes next, if it comes in time. Messages are committed."""
        self._coming = self._coming or asyncio.ensure_future(anext(self._messages))
        await asyncio.wait([self._coming], timeout=wait_ms / 1000)
        result = {"messages": [], "error": None}
        if self._coming.done():
            came, self._coming = self._coming, None
            try:
                result["messages"] = [row(came.result())]
                if self._commits_by_hand:
                    await self._consumer.store_position(came.result().position())
            except IggyError as error:
                result["error"] = str(error)
        return result

    async def leave(self) -> None:
        """This SDK's consumer cannot be closed, and the member is the session."""
        await self._client.logout_user()

    async def mirror(self) -> dict:
        return await self._mirror.catch_up(self._client)


def answer(**fields) -> None:
    print(json.dumps(fields), flush=True)


async def main(url: str) -> None:
    client = IggyClient.from_connection_string(url)
    await client.connect()
    answer(result=None)

    driver = Driver(client)
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        try:
            answer(result=await getattr(driver, command.pop("do"))(**command))
        except ProducerSendError as error:
            answer(error=error.cause)
        except IggyError as error:
            answer(error=str(error))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
