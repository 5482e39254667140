import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import pandas as pd
import pytest

import fitline

NAMES = {"area": "面积 $m^{2$", "type": "<script>document.title='x'</script>", "price": "Prix à l'unité"}
# The report forbids scripts, so a page beside it looks at it in a frame.
INSPECTOR = """<iframe src="report.html" width="1000" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  text: page.body.innerText, scripts: page.scripts.length, images: [...page.images].map(image => image.naturalWidth),
  fetched: this.contentWindow.performance.getEntriesByType('resource').length, overflow: page.body.scrollWidth > 1000})
"></iframe>"""


@pytest.fixture
def report(houses, tmp_path):
    fitline.fit(pd.read_csv(houses).rename(columns=NAMES), NAMES["price"]).report(tmp_path / "report.html")
    return tmp_path / "report.html"


def test_plots_keep_names_as_text(report):
    images = [
        ElementTree.fromstring(b64decode(data)) for data in re.findall(r'base64,([^"]+)', report.read_text("utf-8"))
    ]
    assert {NAMES["area"], NAMES["price"]} <= {element.text for image in images for element in image.iter()}


def test_in_a_browser(report, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    (tmp_path / "inspect.html").write_text(INSPECTOR)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*command, (tmp_path / "inspect.html").as_uri()], capture_output=True, check=True, timeout=120
    ).stdout.decode()
    page = json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert all(
        words in page["text"] for words in (*NAMES.values(), "The model fits well", "Learning curve", "Data notes")
    )
    assert (page["scripts"], page["fetched"], page["overflow"]) == (0, 0, False)
    assert len(page["images"]) == 9
    assert all(page["images"])
