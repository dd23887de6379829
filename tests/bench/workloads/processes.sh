#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# A script's way of working: 2,000 small programs, each gone within a millisecond or two.
set -eu
round=0
while [ $((round += 1)) -le 500 ]; do
	date +%s%N | cat - /etc/passwd | tr '[:lower:]' '[:upper:]' | cksum >/dev/null
done
