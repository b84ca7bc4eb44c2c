"""The report in a real browser."""

import html
import os
import re
import shutil
import subprocess

import pytest
from helpers import edit_table, run_command

LABEL = "<b>x</b>"
PROBE = """<script>addEventListener("load", async () => {
  const drawn = [...document.images].filter(image => image.naturalWidth > 100).length;
  const viewers = [...document.querySelectorAll(".viewer")];
  await Promise.all(viewers.map(start));
  const value = /mm: (accuracy|distinctness) [0-9]/;
  const atPeaks = viewers.filter(viewer => value.test(viewer.textContent)).length;
  const bold = document.querySelectorAll("b").length;
  console.log(`probe ${drawn} ${document.images.length} ${viewers.length} ${atPeaks} ${bold}`);
})</script>"""


@pytest.mark.slow
def test_every_figure_shows_without_errors_or_network_and_labels_stay_text(study, tmp_path):
    if not (browser := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    for path in study.rglob("*_events.tsv"):
        edit_table(
            path,
            lambda table: table.replace({"rule": {"A": LABEL}}).rename(
                columns={"rule": f"{LABEL}$"}
            ),
        )
    options = ["--pipeline", "task-set", "--target", f"{LABEL}$", "--radius-voxels", "1"]
    for level in ("participant", "group"):
        assert run_command(study, tmp_path / "out", level, *options) == 0
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--enable-logging=stderr",
        "--dump-dom",
        "--virtual-time-budget=60000",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for name in ("sub-01.html", "group.html"):
        page = (tmp_path / "out" / name).read_text()
        assert not re.search(r"(src|href)=\W{1,6}(https?:)?//", html.unescape(page))
        (probed := tmp_path / name).write_text(page + PROBE)
        result = subprocess.run(
            [browser, *flags, probed.as_uri()], capture_output=True, text=True, timeout=120
        )
        (message,) = re.findall(r'CONSOLE.*?\] "(.*?)"', result.stderr)
        drawn, images, viewers, at_peaks, bold = map(int, message.split()[1:])
        assert drawn == images >= 4 and bold == 0
        assert viewers == at_peaks >= 1
        assert html.escape(LABEL) in result.stdout
