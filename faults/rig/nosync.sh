#!/usr/bin/env bash
# Builds a sluice that never syncs, to show that the rig notices. The source is left as it is.
set -euo pipefail

if (($# != 1)); then
	echo "usage: nosync.sh OUTPUT" >&2
	exit 2
fi
output=$(realpath -m -- "$1")
cd "$(dirname -- "$0")/../.."
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

cp --parents io/disk/dir.go io/disk/system_linux.go "$work"
patch --quiet --strip 1 --fuzz 0 --directory "$work" <faults/rig/nosync.patch
cat >"$work/overlay.json" <<END
{"Replace": {"io/disk/dir.go": "$work/io/disk/dir.go", "io/disk/system_linux.go": "$work/io/disk/system_linux.go"}}
END
go build -overlay "$work/overlay.json" -o "$output" ./cmd/sluice
