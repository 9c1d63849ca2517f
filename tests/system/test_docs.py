"""The docs against the product."""

import re

import pytest
from harness import REPO
from logs import make_log
from manual import DOCS

pytestmark = pytest.mark.plain_only


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_the_docs_lead_somewhere():
    for path in [*DOCS, REPO / "CHANGELOG.md", REPO / "CONTRIBUTING.md"]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{path.name}: {file}#{anchor}"


def test_the_readme_lists_every_page():
    assert [path.name for path in DOCS[1:] if f"(docs/{path.name})" not in DOCS[0].read_text()] == []


def test_the_code_in_the_guide_to_adding_a_check_is_the_toy_checks():
    files = [*(REPO / "tests/toy_check/checks/fans").iterdir(), REPO / "tests/system/test_toy_check.py"]
    source = "".join(path.read_text() for path in files)
    samples = re.findall(r"```c\n(.*?)\n```", (REPO / "CONTRIBUTING.md").read_text(), re.S)
    assert samples and [sample for sample in samples if sample not in source] == []


def test_the_figures_to_expect_are_the_models(shakedown):
    drivers = {"A100": "A100-SXM4-80GB", "H100": "H100 80GB HBM3"}
    table = re.findall(r"^\| (\w+).*, 8 x (\d+)G \| (.*) \|$", (REPO / "docs/numbers.md").read_text(), re.M)
    columns = [("all_reduce", 1), ("all_reduce", 2), ("all_reduce", 4), ("all_gather", 1), ("all_gather", 4)]
    assert len(table) == 4
    for gpu, gbit, cells in table:
        plan = shakedown.write("order.yaml", f"expect: {{nics: 8, nic_gbit: {gbit}}}")
        for (collective, nodes), figure in zip(columns, cells.split(" | "), strict=True):
            log = make_log(100, collective=collective, nodes=nodes, gpu=f"NVIDIA {drivers.get(gpu, gpu)}")
            expected = shakedown("analyze - --json --plan", plan, stdin=log).sweep["expected"]["busbw_gbs"]
            assert expected == pytest.approx(int(figure), abs=0.5), (gpu, collective, nodes)
