"""Builds the self-contained wheel into build/dist. `./dev package wheel` installs what this needs.

auditwheel copies in the libraries that not every Linux has. Their licences are taken from the
Debian packages that they came from.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

CHECKOUT = Path(__file__).resolve().parents[2]
DIST = CHECKOUT / "build" / "dist"
COMMON_LICENCES = Path("/usr/share/common-licenses")


def tool(*words: str | Path) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for patchelf
    subprocess.run([sys.executable, "-m", *words], env=os.environ | {"PATH": path}, check=True)


def only(directory: Path, pattern: str) -> Path:
    (found,) = directory.glob(pattern)
    return found


def bundled_packages(tree: Path) -> list[str]:
    """The Debian package of each library that auditwheel has copied, from its bill of materials."""
    bill = json.loads(only(tree, "*.dist-info/sboms/auditwheel.cdx.json").read_text())
    urls = [unquote(component["purl"]) for component in bill["components"]]
    packages = [match[1] for url in urls if (match := re.match(r"pkg:deb/[^/]+/([^@]+)@", url))]
    if len(packages) != len(list(tree.glob("headrace.libs/*"))):
        sys.exit("a bundled library is not from a Debian package, so its licence is not known")
    return sorted(set(packages))


def add_licences(tree: Path) -> None:
    folder = only(tree, "*.dist-info") / "licenses"
    folder.mkdir(exist_ok=True)
    packages = bundled_packages(tree)
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.txt").write_bytes(text)
        # Debian's files name the usual licences instead of repeating them.
        for name in re.findall(rb"common-licenses/([\w.-]*\w)", text):
            if (common := COMMON_LICENCES / name.decode()).is_file():
                shutil.copyfile(common, folder / common.name)
    row = "${Package}: ${source:Package} ${source:Version}\n"
    sources = subprocess.check_output(["dpkg-query", "--show", "--showformat", row, *packages])
    heading = b"headrace.libs has libraries of these Debian packages, from these sources:\n\n"
    (folder / "SOURCES.txt").write_bytes(heading + sources)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        objects = f"--config-settings=build-dir={CHECKOUT}/build/package/wheel"
        tool("pip", "wheel", "--no-build-isolation", objects, "--wheel-dir", work, CHECKOUT)
        tool("auditwheel", "repair", "--wheel-dir", work / "repaired", only(work, "*.whl"))
        tool("wheel", "unpack", "--dest", work / "tree", only(work, "repaired/*.whl"))
        tree = only(work, "tree/*")
        add_licences(tree)
        DIST.mkdir(exist_ok=True)
        for old in DIST.glob("*.whl"):
            old.unlink()
        tool("wheel", "pack", "--dest-dir", DIST, tree)


if __name__ == "__main__":
    main()
