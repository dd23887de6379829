#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A server under load from its client, over a private socket: much of the time is the kernel's.
set -eu
scratch=$(mktemp -d)
# Debian's redis-tools has the server under this name, and brings no service with it.
ln -s "$(command -v redis-check-rdb)" "$scratch/redis-server"
timeout 120 "$scratch/redis-server" --port 0 --unixsocket "$scratch/redis" --dir "$scratch" \
	--save '' --maxmemory 256mb --logfile /dev/null &
server=$!
trap 'kill "$server"; wait; rm -r "$scratch"' EXIT
for _ in {1..500}; do
	[[ -S $scratch/redis ]] || sleep 0.02
done
redis-benchmark -s "$scratch/redis" -c 20 -P 8 -r 50000 -n 100000 -t incr,hset,sadd,get,rpush --csv
