"""What the tests of the report and the review page share."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

from acclimate.data.tables import read_label_table

HOSTILE = ['<img src=x onerror="alert(1)">', 'it\'s =1+1 & "more"', "=2+2"]
LONG_NAMES = [f"Packages_Juice_Tropicana-Golden-Grapefruit-with-pulp-{number:02}-litres" for number in range(81)]

_CLIPPED = """() => {
  const page = document.documentElement;
  const cut = [...document.querySelectorAll("body *")].filter((part) => {
    const hides = ["hidden", "clip"].includes(getComputedStyle(part).overflow) && part.clientWidth > 1;
    const overflows = part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight;
    return hides && overflows && part.textContent.trim();
  });
  return cut.map((part) => part.textContent).concat(page.scrollWidth > page.clientWidth ? ["the page's width"] : []);
}"""


def clipped(page):
    """Text that its box cuts off."""
    return page.evaluate(_CLIPPED)


def barriers(page):
    """What axe-core objects to, under all of its default rules."""
    violations = Axe().run(page).response["violations"]
    return [(found["id"], found["nodes"][0]["html"], found["nodes"][0]["failureSummary"]) for found in violations]


def saved(run):
    """The answers that are on disk, by id."""
    path = Path(run, "review-labels.csv")
    return {item: label for item, label in read_label_table(path) if label} if path.exists() else {}
