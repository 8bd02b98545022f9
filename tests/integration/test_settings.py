"""The `headrace` command and its settings, as a shell sees them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.server import BINARY, clean_environment

CLEAN_FILE = """\
listen: off
log:
  level: warn
storage:
  min_free: 10MiB
retention:
  interval: 7d
"""


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def headrace(*arguments, **variables) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [BINARY, *arguments],
        env=clean_environment() | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def effective(*arguments, **variables) -> dict[str, str]:
    result = headrace("serve", "--print-config", *arguments, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return dict(re.findall(r'^([\w.]+): "?(.*?)"?$', result.stdout, re.MULTILINE))


def refusal(*arguments, **variables) -> str:
    """With --print-config, so that a broken check fails the test and starts no server."""
    result = headrace("serve", "--print-config", *arguments, **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    return result.stderr


def config(content: str | bytes) -> str:
    Path("a.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return "--config=a.yaml"


def test_version_and_help():
    assert re.fullmatch(r"headrace \d+\.\d+\.\d+\n", headrace("--version").stdout)
    assert "serve" in headrace("help").stdout
    assert headrace("--help").stdout == headrace("help").stdout
    assert headrace("help", "serve").stdout == headrace("serve", "--bad", "-h").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["srve"], 'did you mean "serve"?'),
        (["help", "bnech"], 'did you mean "bench"?'),
        (["launch"], 'the nearest is "bench"; see --help'),
        (["--data-dir=x", "serve"], "a command must come before --data-dir;"),
    ],
)
def test_a_wrong_command_is_a_usage_error(arguments, message):
    result = headrace(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_failed_write_is_a_failure():
    with open("/dev/full", "w") as full:
        command = [BINARY, "serve", "--print-config"]
        result = subprocess.run(command, env=clean_environment(), stdout=full, check=False)
    assert result.returncode == 1


def test_the_settings_page_is_current():
    page = (CHECKOUT / "docs/settings.md").read_text()
    assert page == headrace("help", "settings").stdout, (
        "run: build/headrace help settings > docs/settings.md"
    )


def test_the_example_on_the_settings_page_loads():
    example = headrace("help", "settings").stdout.split("```yaml\n")[1].split("```")[0]
    for name in ("cert.pem", "key.pem"):
        Path(name).touch()
    assert effective(config(example.replace("/etc/headrace/", "")))["storage.min_free"] == "10GiB"


def test_help_lists_every_setting():
    text = headrace("serve", "--help").stdout
    assert [key for key in effective() if f"[{key}: " not in text] == []


def test_defaults_are_private_and_printing_them_creates_nothing():
    settings = effective()
    assert settings["listen"] == "127.0.0.1:8090"
    assert settings["dev"] == "false"
    assert "# root.password is not set" in headrace("serve", "--print-config").stdout
    assert list(Path().iterdir()) == []


def test_flags_beat_variables_which_beat_the_file():
    file = config("threads: 1")
    assert effective(file)["threads"] == "1"
    assert effective(file, HEADRACE_THREADS="2")["threads"] == "2"
    assert effective("--threads", "3", file, HEADRACE_THREADS="2")["threads"] == "3"
    assert effective("--set", "threads=4", file, HEADRACE_THREADS="2")["threads"] == "4"


def test_iggys_root_variables_are_fallbacks():
    assert effective(IGGY_ROOT_USERNAME="old")["root.username"] == "old"
    both = effective(IGGY_ROOT_USERNAME="old", HEADRACE_ROOT_USERNAME="new")
    assert both["root.username"] == "new"
    message = refusal(IGGY_ROOT_PASSWORD="zq")
    assert "IGGY_ROOT_PASSWORD: root.password: expected text of 3 to 100 bytes" in message
    assert "zq" not in message


def test_a_printed_config_loads_back_and_hides_the_password():
    printed = headrace("serve", "--print-config", config(CLEAN_FILE), "--root-password=hunter2")
    assert "hunter2" not in printed.stdout + printed.stderr
    assert "# root.password is set" in printed.stdout
    assert effective(config(CLEAN_FILE)) == effective(config(printed.stdout))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN_FILE.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN_FILE.encode("utf-16"), id="utf-16"),
        pytest.param(CLEAN_FILE.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN_FILE.replace(":\n  ", "."), id="dotted"),
        pytest.param(CLEAN_FILE.replace("10MiB", "10 mib").replace("7d", "7 days"), id="units"),
        pytest.param(re.sub(": .+", lambda value: value[0].upper(), CLEAN_FILE), id="capitals"),
    ],
)
def test_files_as_people_save_them_equal_the_clean_one(content):
    clean = effective(config(CLEAN_FILE))
    assert (clean["storage.min_free"], clean["retention.interval"]) == ("10MiB", "7d")
    assert effective(config(content)) == clean


def test_every_setting_may_be_spelt_as_people_do():
    units = {"ms": "Milliseconds", "s": "SECONDS", "m": "Minutes", "h": "hours", "d": "Days"}

    def respell(value: str) -> str:
        if match := re.fullmatch(r"(\d+)([a-zA-Z]+)", value):
            return f"{match[1]} {units.get(match[2], match[2].upper())}"
        return value.upper() if value in ("true", "false", "info", "off") else value

    clean = effective(config(CLEAN_FILE.replace("warn", "info")), "--storage-max-cached=10MB")
    lines = [f"{key}: {respell(value)}\r\n" for key, value in clean.items()]
    assert {"storage.max_cached: 10 MB\r\n", "retention.interval: 7 Days\r\n"} < set(lines)
    assert effective(config("".join(lines).encode("utf-8-sig"))) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("retention.interval: 7", "durations look like"),
        ("retention.interval: 5M", "M is ambiguous: write min or months"),
        ("storage.min_free: 1,5 GB", "sizes look like"),
        ("storage.min_free: 10\u00a0MiB", "it holds a no-break space"),
        ("sessions.max: 1,000", "expected a whole number"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_line_in_a_file_from_windows(line, cause):
    message = refusal(config(f"\ufeff# Ours\r\n\r\n{line}\r\n"))
    assert f"a.yaml:3: {line.partition(':')[0]}: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(
            "storage:\n  min_fre: 1MB",
            'a.yaml:2: unknown key "storage.min_fre"; did you mean "storage.min_free"?',
            id="unknown",
        ),
        pytest.param("port: 9000", 'unknown key "port"; did you mean "listen"?', id="synonym"),
        pytest.param("threads: 1\nthreads: 2", 'a.yaml:2: duplicate key "threads"', id="duplicate"),
        pytest.param("threads: 1\n---\nthreads: 2", "a.yaml:2: a second document", id="documents"),
        pytest.param("log: &a {level: info}\ntls: *a", "a.yaml:1: anchors, aliases", id="alias"),
        pytest.param("listen: " + "[" * 500_000, "a.yaml:1: listen: expected one", id="deep"),
        pytest.param("#" * (2**20 + 1), '"a.yaml" is larger than 1MiB', id="huge"),
        pytest.param("\nlisten: 127.0.0.1", "a.yaml:2: listen: ", id="no-port"),
    ],
)
def test_a_bad_file_is_refused(content, message):
    assert message in refusal(config(content))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data-dri", "x"], "unknown flag --data-dri; did you mean --data-dir?"),
        (["-c", "x"], "unknown flag -c; the nearest is --set; see --help"),
        (["--port", "9000"], "unknown flag --port; did you mean --listen?"),
        (["--host=localhost"], "did you mean --listen?"),
        (["--address=localhost:0"], "did you mean --listen?"),
        (["--tls-cert-file=c.pem"], "--tls-cert-file: tls.cert_file: needs tls.key_file"),
        (["--threads=257"], "--threads: threads: expected a whole number from 0 to 256"),
        (["--set", "storage.sync_interval=2s"], "a duration from 1ms to 1s"),
        (["--set", "retention.interval=30"], "durations look like"),
        (["--set", "storage.max_unsynced=1MB"], "a size of at least 1MiB"),
        (["--tls-key-file=k.pem"], "--tls-key-file: tls.key_file: needs tls.cert_file"),
        (["--config=absent.yaml"], "No such file"),
        (["--config=."], "Is a directory"),
        (["--config=\x1b[2J\n"], r"\x1b[2J\x0a"),
        (["--kafka-listen=9092"], "--kafka-listen: kafka_listen: "),
        (["--kafka-advertised-address=kafka://a:1"], "with no scheme"),
        (["--kafka-advertised-address=a:0"], "expected one address"),
        (["--kafka-advertised-address=a:1,b:2"], "expected one address"),
        (["--http-listen=3000"], "--http-listen: http_listen: "),
        (["--http-origins=*"], "an origin looks like"),
        (["--http-origins=https://a.test,https://b.test/"], "with no path or *"),
        (["--http-origins=https://*.a.test"], "with no path or *"),
        (["--http-hosts=a.test:3000"], "with no port or *"),
    ],
)
def test_a_bad_flag_is_refused(arguments, message):
    assert message in refusal(*arguments)


@pytest.mark.parametrize("key", ["data_dir", "tls.cert_file", "tls.key_file"])
def test_a_path_may_not_start_with_a_tilde(key):
    message = refusal(config(f"{key}: ~/hr"))
    assert f"a.yaml:1: {key}: a leading ~ is not expanded; write the full path" in message


def test_a_tilde_elsewhere_is_accepted():
    assert effective("--data-dir=./~hr", "--root-password=~secret")["data_dir"] == "./~hr"


@pytest.mark.parametrize("key", ["tls.cert_file", "tls.key_file"])
@pytest.mark.parametrize(("path", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_a_tls_file_must_be_readable(key, path, cause):
    os.mkfifo("pipe")  # opening it would hang
    file = config("tls: {cert_file: pipe, key_file: pipe}")
    assert effective(file)[key] == "pipe"
    assert f'--set: {key}: read "{path}": {cause}' in refusal(file, "--set", f"{key}={path}")


def test_an_unknown_variable_only_warns():
    result = headrace("serve", "--print-config", HEADRACE_THREDS="2", HEADRACE_URL="x")
    assert result.returncode == 0
    [warning] = result.stderr.splitlines()
    assert "HEADRACE_THREDS; did you mean HEADRACE_THREADS?" in warning


def test_dev_creates_kafka_topics_unless_told_not_to():
    key = "kafka.auto_create_topics"
    assert effective()[key] == "false"
    assert effective("--dev")[key] == "true"
    assert effective("--dev", "--set", f"{key}=false")[key] == "false"


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
@pytest.mark.parametrize("key", ["listen", "kafka_listen", "http_listen"])
def test_dev_refuses_all_but_loopback(key, address):
    variable = f"HEADRACE_{key.upper()}"
    assert effective("--set", f"{key}={address}")[key] == address
    message = refusal("--dev", **{variable: address})
    assert f"{variable}: {key}: --dev allows only a loopback address" in message


def test_http_is_on_by_default_and_can_be_off():
    assert effective()["http_listen"] == "127.0.0.1:3000"
    assert effective("--http-listen", "OFF")["http_listen"] == "off"
