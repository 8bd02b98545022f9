"""The interpreter's exit, and fork. Each program has to end by itself, with 0."""

import os
import signal

import pytest

from harness.batch import numbered
from harness.package import run_program
from harness.wire import Group


@pytest.mark.parametrize("ending", ["pass", "sys.exit(0)"])
def test_exit_does_not_wait_for_a_server_that_has_stopped_answering(server, client, topic, ending):
    client.send(topic, numbered(3))
    program = f"""
        async def main():
            global client, direct, background, consumer
            client = await connect()
            direct = await client.producer("shop", "events")
            background = await client.producer("shop", "events", mode=BackgroundProducerConfig())
            due = AutoCommit.Interval(timedelta(days=1))
            consumer = await client.consumer_group("g", "shop", "events", auto_commit=due)
            await anext(consumer), await anext(consumer)
            os.kill({server.pid}, signal.SIGSTOP)
            for _ in range(20):
                client.get_streams(), direct.send_one(SendMessage("x"))
            await background.send_one(SendMessage("y"))
            await asyncio.sleep(0.05)
            {ending}

        asyncio.run(main())
    """
    try:
        errors = run_program(server, program).stderr
    finally:
        os.kill(server.pid, signal.SIGCONT)
    (line,) = errors.splitlines()
    assert "up to 1 message(s)" in line


def test_exit_is_safe_while_daemon_threads_are_busy_over_tls(tls_server, certificates):
    program = f"""
        import threading
        os.environ["HEADRACE_URL"] += "?tls=true&tls_ca_file={certificates.authority}"
        busy = threading.Barrier(4)

        async def work():
            client = IggyClient.from_connection_string(os.environ["HEADRACE_URL"])
            await client.connect()
            producer = await client.producer("shop", "events")
            consumer = await client.consumer("reader", "shop", "events")
            busy.wait()
            while True:
                await producer.send_one(SendMessage("x"))
                await asyncio.gather(anext(consumer), client.get_streams(), consumer.commit())

        for _ in range(3):
            threading.Thread(target=asyncio.run, args=[work()], daemon=True).start()
        busy.wait()
        time.sleep(0.05)
    """
    tls_server.login().make_topic()
    for _ in range(5):
        run_program(tls_server, program)


@pytest.mark.parametrize("holder", ["pass", "global consumer", "threads_hold_it = True"])
def test_an_open_consumer_stores_its_due_offset_at_exit(server, client, topic, holder):
    client.send(topic, numbered(5))
    program = f"""
        import threading

        async def main():
            threads_hold_it = False
            {holder}
            due = AutoCommit.Interval(timedelta(days=1))
            client = await connect()
            consumer = await client.consumer_group("g", "shop", "events", auto_commit=due)
            for _ in range(3):
                await anext(consumer)
            if threads_hold_it:
                hold = lambda _: time.sleep(999)
                threading.Thread(target=hold, args=[consumer], daemon=True).start()

        asyncio.run(main())
    """
    assert run_program(server, program).stderr == ""
    assert client.offset(topic, Group("g")).stored == 1


@pytest.mark.parametrize("ending", ["pass", "os.kill(pid, signal.SIGSTOP)"])
def test_exit_is_safe_while_mirrors_wait_and_save(server, topic, ending):
    program = f"""
        import threading
        pid, busy = {server.pid}, threading.Barrier(4)

        async def follow(saves):
            client = await connect()
            mirror = await client.metadata_mirror()
            await anext(mirror)
            client.get_metadata_changes(MetadataChangeStart.Latest(), wait=timedelta(hours=1))
            busy.wait()
            while saves:
                await mirror.save()
            async for _ in mirror:
                pass

        for saves in False, False, True:
            threading.Thread(target=asyncio.run, args=[follow(saves)], daemon=True).start()
        busy.wait()
        time.sleep(0.05)
        {ending}
    """
    try:
        assert run_program(server, program).stderr == ""
    finally:
        os.kill(server.pid, signal.SIGCONT)


def test_an_exit_handler_can_still_shut_a_producer_down(server, client, topic):
    program = """
        import atexit

        async def main():
            mode = BackgroundProducerConfig(linger_time=timedelta(days=1))
            producer = await (await connect()).producer("shop", "events", mode=mode)
            await producer.send_one(SendMessage("last"))

            async def finish():
                await producer.shutdown()

            atexit.register(lambda: asyncio.run(finish()))

        asyncio.run(main())
    """
    assert run_program(server, program).stderr == ""
    assert client.payloads(topic) == [b"last"]


def test_a_child_refuses_inherited_objects_and_leaves_them_to_the_parent(server, client, topic):
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # of fork() with threads

        async def prepare():
            global client, producer, consumer, mirror
            client = await connect()
            mirror = await client.metadata_mirror()
            mode = BackgroundProducerConfig(linger_time=timedelta(days=1))
            producer = await client.producer("shop", "events", mode=mode)
            consumer = await client.consumer_group("g", "shop", "events")
            await producer.send_one(SendMessage("parent"))

        async def child():
            message = SendMessage("child")
            for call in (
                client.ping,
                client.close,
                lambda: client.send_messages("shop", "events", 0, [message]),
                lambda: client.producer("shop", "events"),
                lambda: producer.send_one(message),
                producer.shutdown,
                consumer.__anext__,
                consumer.commit,
                consumer.shutdown,
                mirror.__anext__,
                mirror.streams,
                mirror.save,
                mirror.shutdown,
            ):
                try:
                    await call()
                except RuntimeError as error:
                    print("fork" in str(error))
            async with await connect() as own:
                await own.send_messages("shop", "events", 0, [message])

        async def parent():
            await producer.shutdown()
            print([(await anext(consumer)).payload() for _ in range(2)])

        asyncio.run(prepare())
        if (pid := os.fork()) == 0:
            asyncio.run(child())
        else:
            assert os.waitpid(pid, 0)[1] == 0
            asyncio.run(parent())
    """
    result = run_program(server, program)
    assert result.stdout.splitlines() == ["True"] * 13 + ["[b'child', b'parent']"]
    assert result.stderr == ""
