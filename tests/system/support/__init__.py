# SPDX-License-Identifier: Apache-2.0
"""What the system tests and the benchmarks are built from."""
