"""The MLflow UI in a browser, at the addresses that hsitune prints."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.cluster.probing import wait_for
from tests.servers import answers, free_port, serving
from tests.tracking.field import WEAK


@pytest.fixture
def browse(tmp_path):
    """A page's HTML, once it has settled. Its screenshot is left in the test's folder."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=1440,900"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--virtual-time-budget=10000", "--dump-dom"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]

    def open_page(address, name):
        command = [chromium, *flags, f"--screenshot={tmp_path / name}.png", address]
        return subprocess.run(command, capture_output=True, check=True, timeout=600).stdout.decode()

    return open_page


def row(page, place):
    """The text of a table's row, whose pinned and scrolling parts lie apart."""
    parts = [part for part in page.split('role="row"')[1:] if f'row-index="{place}"' in part.partition(">")[0]]
    return " ".join(re.sub("<[^>]*>", " ", part.partition(">")[2]) for part in parts)


def test_the_top_row_is_the_winner_with_its_score_also_after_a_second_search(field, browse):
    first, port = field.run(WEAK), free_port()

    def shows(text, result):
        return f"Test OA {result['test']['oa']:.2%}: trial {result['best']['trial']}," in text

    command = [sys.executable, "-m", "hsitune", "ui", "--port", str(port)]
    with serving(command, stderr=subprocess.PIPE, text=True) as server:
        address = next(word for line in server.stderr for word in line.split() if word.startswith("http://127"))
        wait_for(lambda: answers(port), server)
        assert shows(row(browse(address, "first"), 0), first)

        second = field.run()
        page = browse(address, "second")
        assert shows(row(page, 0), second) and shows(row(page, 1), first)

        other = field.run(name="other")
        page = browse(other["address"].replace(":5000/", f":{port}/"), "other")
        assert shows(page, other) and "#/models/other/versions/1" in page
        assert "Send your first trace" not in page
