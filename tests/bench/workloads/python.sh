#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# The distribution's Python, which has neither frame pointers nor symbols, for 3 s of CPU time.
exec /usr/bin/python3 - <<'SOURCE'
import argparse, ast, collections, inspect, pickle, time, zlib

source = inspect.getsource(argparse)
while time.process_time() < 3:
    tree = ast.parse(source)
    collections.Counter(type(node).__name__ for node in ast.walk(tree)).most_common()
    pickle.loads(zlib.decompress(zlib.compress(pickle.dumps(tree))))
    compile(ast.unparse(tree), "copy", "exec")
SOURCE
