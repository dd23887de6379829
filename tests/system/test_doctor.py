# SPDX-License-Identifier: Apache-2.0
"""profctl doctor on this machine. The unit tests have the machines that this is not."""

from support.needs import has_pmu, need_kernel_names, need_mount_namespace
from support.processes import as_user
from support.snapshot import only


def checks_of(profctl, **options):
    checks = profctl.json("doctor", status=None, **options)["checks"]
    assert all((check["status"] == "ok") == (check["remedy"] is None) for check in checks)
    return {check["name"]: check for check in checks}


def test_a_working_machine(profd):
    need_kernel_names()
    checks = checks_of(profd)
    for name in ("privileges", "kallsyms", "resolver", "service", "store", "sessions"):
        assert checks[name]["status"] == "ok", checks[name]
    assert (checks["pmu"]["status"] == "ok") == has_pmu()


def test_a_missing_service_is_a_warning(profctl):
    done = profctl.run("doctor", status=None)
    assert "To mend it: systemctl enable --now profd\n" in done.stdout
    assert checks_of(profctl)["service"]["status"] == "warning"
    assert not list(profctl.home.iterdir())
    assert only(profctl.json("doctor", "--limit", 1, status=None)["checks"])["status"] != "ok"


def test_a_user_outside_the_group(profd):
    assert "usermod" in checks_of(profd, wrapper=as_user())["service"]["remedy"]


def test_hidden_kernel_names_and_a_wrong_configuration(profctl):
    need_mount_namespace()
    script = """mount --bind /dev/null /proc/kallsyms && mount -t tmpfs none /etc &&
                echo 'size = 1G' >/etc/profd.conf && exec "$@" """
    wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    checks = checks_of(profctl, wrapper=wrapper)
    assert checks["kallsyms"]["status"] == "warning"
    assert "/etc/profd.conf:1: size belongs" in checks["configuration"]["finding"]
    profctl.run("doctor", wrapper=wrapper, status=1)
