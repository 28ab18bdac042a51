#!/usr/bin/env bash
# Usage: isolate.sh MODULE [ARGUMENT ...], as PID 1 of new network, PID and mount namespaces.
# The peer then reaches only loopback, and leaves no process behind.
set -euo pipefail
[ $$ = 1 ] || { echo 'This is not a private namespace. Run `python -m bench.peers`.' >&2; exit 2; }
project=$(cd "$(dirname "$0")/../.." && pwd)
ip link set lo up

# Some peers write to /tmp whatever TMPDIR says: give them a private one.
private=$PEERS_ROOT/private-tmp
mkdir -p "$private"
for dir in "$PEERS_ROOT" "$project"; do
  case $dir in /tmp/*) mkdir -p "$private${dir#/tmp}"; mount --bind "$dir" "$private${dir#/tmp}" ;; esac
done
mount --rbind "$private" /tmp

cd "$project"
"$PEERS_ROOT/env/floor/bin/python" -B -m "$@"
exit  # this shell stays PID 1 to reap orphans
