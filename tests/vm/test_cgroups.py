# SPDX-License-Identifier: Apache-2.0
"""Who used the CPU, however the machine has set up its cgroups."""

import pytest
from support.snapshot import only, rows_with

CONTAINER = "0123456789abcdef" * 4
POD = "5f3c1b2a-9d8e-4c7b-a6f5-0e1d2c3b4a59"


@pytest.mark.parametrize("controllers", ["none", "pids"])
def test_a_pod_keeps_its_name_after_it_has_gone(guest, controllers):
    """Until a controller is enabled, which cannot be undone, samples carry the root's id."""
    enabled = guest.run("cat /sys/fs/cgroup/cgroup.subtree_control >enabled").text("enabled")
    if controllers == "none" and enabled.strip():
        pytest.skip("needs a guest in which no controller has been enabled yet")

    files = guest.run(f"""
        [ {controllers} = none ] || echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        start_profd
        profctl start --events cpu-clock@f499 --stacks none
        cgroup=/sys/fs/cgroup/kubepods/pod{POD}/{CONTAINER}
        mkdir -p $cgroup /var/log/pods/shop_web-0_{POD}
        sh -c "echo 0 >$cgroup/cgroup.procs; busy 50; sleep 0.5" &
        wait $!
        split 30 >/dev/null
        profctl stop
        rm -r /var/log/pods
        rmdir $cgroup /sys/fs/cgroup/kubepods/pod{POD} /sys/fs/cgroup/kubepods

        profctl snapshot >all
        profctl report --by pod --json >by-pod
        profctl snapshot --pod web-0 >name
        profctl snapshot --pod 'shop/*' >namespace
        profctl snapshot --pod {POD[:8]} >uid
        profctl snapshot --container {CONTAINER[:12]} >container
    """)
    processes = files.snapshot("all")["processes"]
    busy = only(processes, comm="busy", pod="shop/web-0", container=CONTAINER)
    assert busy["values"]["cpu-clock"] == pytest.approx(50e6, rel=0.2)
    assert only(processes, comm="split")["cgroup"] == "/"
    assert only(files.json("by-pod")["rows"], pod="shop/web-0")
    for selection in ("name", "namespace", "uid", "container"):
        selected = files.snapshot(selection)["processes"]
        assert only(selected, comm="busy")["samples"] == busy["samples"]
        assert not rows_with(selected, comm="split")
