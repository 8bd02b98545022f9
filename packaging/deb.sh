#!/usr/bin/env bash
# Builds the Debian packages into build/dist. `./dev package deb` installs what this needs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$(sed -En 's/^project\(headrace VERSION ([0-9.]+).*/\1/p' CMakeLists.txt)
maintainer=$(sed -n 's/^Maintainer: //p' packaging/debian/control)
seconds=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# debhelper writes among the sources, so it gets a copy. The last build's objects stay.
readonly work=build/package/deb
mkdir -p "$work" build/dist/debug
find "$work" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
rm -f build/package/*.{deb,ddeb,buildinfo,changes}
for entry in * packaging/debian; do
    [[ $entry =~ ^(build|headrace-data|tests)$ ]] || cp -R --preserve=mode,timestamps "$entry" "$work"
done
cat >"$work/debian/changelog" <<END
headrace ($version) unstable; urgency=medium

  * Headrace $version.

 -- $maintainer  $(date --utc --rfc-email --date "@$seconds")
END
(cd "$work" && dpkg-buildpackage --build=binary --no-sign --no-pre-clean --no-check-builddeps)

rm -f build/dist/*.deb build/dist/debug/*
shopt -s nullglob
for symbols in build/package/*-dbgsym_*; do
    mv "$symbols" build/dist/debug
done
mv build/package/*.deb build/dist
