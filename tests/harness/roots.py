"""Clean Debian systems, from debootstrap. Their mounts and processes live in namespaces of their
own, and so end with them."""

import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import CACHE
from harness.cache import alone
from harness.library import run
from harness.waiting import wait_until

# Not under /tmp, which may allow no devices.
HOME = CACHE / "roots"
UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
BASH = ["bash", "-e", "-o", "pipefail", "-c"]

_ENTER = """
    mount --bind "$0" "$0"
    mount -t proc proc "$0/proc"
    mount -t sysfs -o ro sysfs "$0/sys"
    mount -t devpts -o newinstance,gid=5,ptmxmode=666 devpts "$0/dev/pts"
    mount -t tmpfs tmpfs "$0/dev/shm"
    chroot "$0" "$@"
"""

_MOUNT_APART = """
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
"""

_BOOT = """
    exec systemd-nspawn --boot --directory "$0" --private-network --register=no --keep-unit \\
        --link-journal=no --console=passive --resolv-conf=off
"""


def need(*programs: str) -> None:
    """Skips the test unless roots can be made here, and these programs are installed."""
    missing = [name for name in ("debootstrap", *programs) if not shutil.which(name)]
    if platform.freedesktop_os_release()["ID"] != "debian":
        reason = "the system is not Debian"
    elif subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        reason = "only root makes namespaces"
    elif missing:
        reason = f"{missing[0]} is not installed"
    else:
        return
    pytest.skip(f"Debian roots cannot be made: {reason}")


def minimal_system() -> Path:
    """This machine's release, from its mirror. It is made once, and never entered."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    path = HOME / release
    with alone(release):
        if not path.exists():
            query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
            mirror = run(*query, f"Release: {release}", "Component: main").split()[0]
            unfinished = path.with_suffix(".new")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            run(*UNSHARE, "debootstrap", "--variant=minbase", release, unfinished, mirror)
            run(*UNSHARE, "chroot", unfinished, "apt-get", "clean")
            (unfinished / "etc/dpkg/dpkg.cfg.d/unsynced").write_text("force-unsafe-io\n")
            unfinished.rename(path)
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as name:
        yield Path(name)


@contextmanager
def new_cgroup() -> Iterator[Path]:
    """Below this process's own. Its processes must have been ended when the block is left."""
    tree = run("findmnt", "--types", "cgroup2", "--noheadings", "--output", "TARGET").split()[0]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    cgroup = Path(tempfile.mkdtemp(prefix="headrace-test-", dir=tree + own))
    try:
        yield cgroup
    finally:
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "its end")
        for directory, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(directory)


def apart(cgroup: Path, script: str, *namespaces: str) -> list[str | Path]:
    """The command for a script that manages containers. It sees `cgroup` as the whole tree, only
    its own processes, and an empty /run."""
    enter = [*BASH, 'echo $$ > "$0/cgroup.procs"; exec "$@"', cgroup]
    return [*enter, *UNSHARE, "--cgroup", "--mount-proc", *namespaces, *BASH, _MOUNT_APART + script]


def finish(command: list[str | Path], **options) -> str:
    """What a command that must succeed has written to standard output."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-9000:]}{done.stderr[-9000:]}"
    return done.stdout


class Root:
    def __init__(self, path: Path):
        self.path = path
        self._init: int | None = None

    def command(self, script: str, user: str = "root", *, online: bool = False) -> list[str | Path]:
        """Runs in the user's home. Unless it is `online`, it has a loopback of its own."""
        home = "/root" if user == "root" else f"/home/{user}"
        variables = [f"HOME={home}", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
        variables.append("PATH=/usr/local/bin:/usr/bin" + ":/usr/sbin" * (user == "root"))
        for name, value in os.environ.items():
            if online and (name.startswith("PIP_") or name.lower().endswith("_proxy")):
                variables.append(f"{name}={value}")
        inside = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        inside.append("--pdeathsig=keep")  # else a change of user would undo --kill-child
        inside += ["env", "--ignore-environment", f"--chdir={home}", *variables, *BASH, script]
        if self._init is not None:
            return ["nsenter", "--all", "--root", f"--target={self._init}", *inside]
        if online:
            return [*UNSHARE, *BASH, _ENTER, self.path, *inside]
        return [*UNSHARE, "--net", *BASH, f"ip link set lo up{_ENTER}", self.path, *inside]

    def run(self, script: str, user: str = "root", *, online: bool = False) -> str:
        return finish(self.command(script, user, online=online))

    def succeeds(self, script: str) -> bool:
        done = subprocess.run(self.command(script), capture_output=True, check=False)
        return done.returncode == 0

    def install(self, *arguments: str) -> None:
        words = " ".join(arguments)
        self.run(f"apt-get install --yes --no-install-recommends {words}", online=True)

    def add_user(self, name: str) -> None:
        """One who may use sudo, which must be installed."""
        self.run(f"useradd --create-home {name}")
        (self.path / "etc/sudoers.d" / name).write_text(f"{name} ALL=(ALL:ALL) NOPASSWD: ALL\n")

    @contextmanager
    def booted(self) -> Iterator[None]:
        """Meanwhile systemd, which must be installed, runs; and commands run beside it, offline."""
        with new_cgroup() as cgroup:
            process = subprocess.Popen([*apart(cgroup, _BOOT), self.path], stdin=subprocess.DEVNULL)
            listed = cgroup / "payload/init.scope/cgroup.procs"

            def find_init() -> list[str]:
                assert process.poll() is None, "systemd-nspawn has ended"
                pids = listed.read_text().split() if listed.exists() else []
                return pids if len(pids) == 1 else []  # else one is a child, which soon ends

            try:
                self._init = int(wait_until(find_init, "systemd")[0])
                wait_until(lambda: self.succeeds("systemctl is-active multi-user.target"), "a boot")
                yield
            finally:
                self._init = None
                process.kill()
                process.wait()


@contextmanager
def new_root(*packages: str) -> Iterator[Root]:
    """The minimal system and these packages. It finds and trusts what this machine does."""
    with scratch() as directory:
        root = Root(directory / "root")
        run("cp", "--archive", minimal_system(), root.path)
        for name in ("etc/hosts", "etc/resolv.conf"):
            shutil.copyfile(f"/{name}", root.path / name)
        if (authorities := Path("/usr/local/share/ca-certificates")).is_dir():
            shutil.copytree(authorities, root.path / authorities.relative_to("/"))
        root.run("apt-get update", online=True)
        root.install(*packages)
        yield root
