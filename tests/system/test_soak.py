# SPDX-License-Identifier: Apache-2.0
"""A short form of soak.py. With PROFD_BUILD_DIR=build-asan it also finds leaks and bad accesses."""

import pytest
from soak import soak
from support.needs import need_root


@pytest.mark.slow
def test_a_short_soak():
    need_root()
    soak(90)
