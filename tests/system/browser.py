"""Opens a report in headless Chromium or Chrome, from a local file and with no network."""

import html
import json
import os
import re
import shutil
import subprocess

BROWSERS = ("chromium-headless-shell", "chrome-headless-shell", "google-chrome", "chromium")

# The report allows no scripts, so this page loads it in a frame and measures it from outside.
OBSERVER = """<iframe src="report.html" style="width:{width}px;height:900px;border:0"></iframe><pre id="answer"></pre>
<script>onload = () => {{
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  answer.textContent = JSON.stringify({expression});
}}</script>"""


def find_chromium():
    """The path of a usable browser, or None. A snap is not usable, because it can't read the tests' files in /tmp."""
    paths = filter(None, map(shutil.which, BROWSERS))
    return next((path for path in paths if os.path.basename(os.path.realpath(path)) != "snap"), None)


def chromium(folder, *words):
    """Runs without the browser's sandbox, which can't start as root. It only opens pages that the test made."""
    flags = ["--no-sandbox", "--disable-gpu", "--disable-background-networking", f"--user-data-dir={folder}/browser"]
    command = [find_chromium(), "--headless", *flags, "--host-resolver-rules=MAP * ~NOTFOUND", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout


def observe(folder, expression, width=1000):
    """Evaluates a JavaScript expression, which can use the report as `page`, and the functions `all` and `box`."""
    (folder / "observer.html").write_text(OBSERVER.format(expression=expression, width=width))
    dom = chromium(folder, "--allow-file-access-from-files", "--dump-dom", (folder / "observer.html").as_uri())
    return json.loads(html.unescape(re.search(r'<pre id="answer">(.*?)</pre>', dom, re.S)[1]))


def printed_pages(folder):
    """The text of each page."""
    chromium(folder, f"--print-to-pdf={folder}/report.pdf", "--no-pdf-header-footer", (folder / "report.html").as_uri())
    text = subprocess.run(
        ["pdftotext", "-layout", folder / "report.pdf", "-"], capture_output=True, text=True, check=True
    )
    return text.stdout.split("\f")[:-1]


# A JavaScript expression that lists the chart labels which stick out of their chart or overlap another label.
CLASHES = """all('svg').flatMap(svg => {
  const frame = box(svg), labels = [...svg.querySelectorAll('text')].filter(label => label.textContent);
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
                            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  return labels.filter(label => box(label).left < frame.left - 1 || box(label).right > frame.right + 1 ||
                                labels.some(other => other != label && overlap(box(label), box(other))))
               .map(label => label.textContent);
})"""
