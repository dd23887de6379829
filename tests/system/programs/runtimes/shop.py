# SPDX-License-Identifier: Apache-2.0
"""usage: shop.py MS checkout|varied"""

import json
import re
import sys
import time
import zlib


def total() -> None:
    value = 3
    for _ in range(20000):
        value = (value * value + 1) % 1009


def checkout() -> None:
    total()


def varied() -> None:
    text = json.dumps({f"item{i}": sorted(str(i * 7919)) for i in range(300)})
    json.loads(zlib.decompress(zlib.compress(re.sub(r"item(\d+)", r"\1", text).encode())))


if __name__ == "__main__":
    sys.stdout.write("held\n")
    sys.stdout.flush()
    while time.process_time() < int(sys.argv[1]) / 1000:
        globals()[sys.argv[2]]()
