# SPDX-License-Identifier: Apache-2.0
"""The page as profd-exporter serves it, driven in Chromium."""

import pytest
from support.exporter import Exporter, store
from support.needs import need_program
from support.processes import wait_until
from support.profiles import START, Profile, at

pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")


@pytest.fixture(scope="module")
def page():
    from support.browser import browser

    with browser(need_program("chromium"), need_program("chromedriver")) as opened:
        yield opened


@pytest.fixture
def history(profctl):
    """Five minutes: a backup in the first, the web all along, and a spike in the fourth."""
    profile = Profile().interval(0, 300)
    for second in range(300):
        profile.sample("main serve", time=second, comm="web", pid=1, unit="web.service")
    profile.sample("main copy", 40, time=30, comm="backup", pid=2)
    profile.sample("main serve spike", 60, time=200.25, comm="web", pid=1, unit="web.service")
    store(profctl, profile.encode())
    return profctl


def settle(page, summary):
    def is_settled():
        is_busy = page.run("return document.querySelector('[aria-busy=true]')")
        return not is_busy and summary in page.text("#summary")

    wait_until(is_settled, summary)


def test_the_history_loads_the_range_that_is_selected(page, history):
    with Exporter(history) as exporter:
        page.visit(f"{exporter.url}/?since={at(0)}&until={at(60)}")
        settle(page, " in 100 samples")
        assert page.texts("#history .legend > *") == ["web", "backup"]
        assert page.text("#history .range") == "2023-11-14 22:20:00 to 22:21:00 (1 min)"
        assert page.boxes()[-2] == {"backup": 40, "web": 60}

        page.press("/", "spike")
        page.drag(0.602, 0.798, "#history-timeline")
        settle(page, " in 120 samples")
        assert f"from=%40{START + 180}.000&to=%40{START + 240}.000" in page.fragment()
        assert page.text("#matched") == "Matched 50.00%"
        assert page.boxes()[0] == {"spike": 50}

        page.drag(0.335, 0.34)
        assert page.text("#range") == "2023-11-14 22:23:20.000 to 22:23:20.500 (500 ms)"
        page.find("#narrow").click()
        wait_until(lambda: "500 ms sampled" in page.text("#extent"), "the finer range")
        assert " in 61 samples" in page.text("#summary")
        link = page.find("#download").get_attribute("href")
        assert link.endswith(
            f"/pprof/profile?since=%40{START + 200}.000&until=%40{START + 200}.500"
        )

        page.driver.refresh()
        settle(page, " in 61 samples")
        for _ in range(3):
            page.driver.back()
        settle(page, " in 100 samples")
        assert page.complaints() == []

    page.find("#span button", "1 h").click()
    assert "Not loaded" in wait_until(lambda: page.text("#failure"), "the failure")
    assert " in 100 samples" in page.text("#summary")
    assert "ERR_CONNECTION_REFUSED" in page.complaints()[0]


def test_filters_a_token_and_a_wrong_range(page, history):
    (history.home / "token").write_text("sesame\n")
    with Exporter(history, "--token-file", "token") as exporter:
        page.visit(exporter.url.replace("//", "//me:sesame@") + "/?unit=web")
        settle(page, " in 0 samples")
        assert page.texts("#history .legend > *") == ["web"]
        assert "profd does not answer" in page.text("#notes")

        page.drag(0.001, 0.999, "#history-timeline")
        settle(page, " in 360 samples")
        assert page.complaints() == []

        page.run("location.hash = 'from=<b>'")
        assert "since: '<b>'" in wait_until(lambda: page.text("#failure"), "the cause")
        assert "400" in page.complaints()[0]


def test_a_running_profd(page, new_profd, work):
    profd = new_profd(config="[labels]\nregion = eu\n")
    work.compile("busy.c", "-DWORK=just_now", output="on-the-page")
    with Exporter(profd) as exporter:
        page.visit(f"{exporter.url}/?comm=on-the-page")
        settle(page, " in 0 samples")
        work.run("./on-the-page", 400)
        page.find("#refresh").click()
        wait_until(lambda: "just_now" in page.texts("#labels span"), "the new stacks")
        wait_until(lambda: page.texts("#history .legend > *") == ["on-the-page"], "the new history")
        assert page.texts("#host-labels li") == ["region=eu"]
        assert page.complaints() == []
