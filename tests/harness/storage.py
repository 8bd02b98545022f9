"""Making a partition span several segments, and finding its files in a data directory."""

from pathlib import Path

from harness import KIB
from harness.batch import numbered
from harness.client import Client
from harness.layout import FIRST_LOG
from harness.server import Server
from harness.wire import TopicPath


def fill(client: Client, topic: TopicPath, *, mebibytes: int, partition: int = 0) -> list[bytes]:
    """Sends about that much to an empty partition, in batches of 8, and returns the payloads."""
    payloads = numbered(mebibytes * 64, size=16 * KIB)
    for start in range(0, len(payloads), 8):
        client.send(topic, payloads[start : start + 8], partition)
    return payloads


def partition_directories(server: Server) -> list[Path]:
    """One for each partition that has data, in order of creation."""
    logs = sorted((server.data_dir / "logs").glob("?" * 16))
    return [log for log in logs if int(log.name, 16) >= FIRST_LOG]


def segment_files(server: Server) -> list[Path]:
    return [path for log in partition_directories(server) for path in sorted(log.glob("*.segment"))]


def locate(server: Server, payload: bytes) -> tuple[Path, int]:
    """The one segment file that holds `payload`, and where."""
    places = [(path, path.read_bytes().find(payload)) for path in segment_files(server)]
    (place,) = [(path, position) for path, position in places if position >= 0]
    return place


def files_under(directory: Path) -> dict[str, bytes]:
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def flip_byte(path: Path, position: int) -> None:
    with path.open("r+b") as file:
        file.seek(position)
        (byte,) = file.read(1)
        file.seek(position)
        file.write(bytes([byte ^ 0xFF]))
