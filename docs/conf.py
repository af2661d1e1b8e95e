"""Settings of the documentation site, which `make docs` builds."""

from pathlib import Path

import acclimate
from acclimate.methods.table import METHODS

project, release = "acclimate", acclimate.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"acclimate {release}", False
default_role = "literal"
myst_heading_anchors = 3
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar, napoleon_attr_annotations = True, False
strip_signature_backslash = True  # Without it, `classes_` loses its underscore.
smartquotes = False


def list_estimators(app, name, source):
    """The reference takes its estimators from the table of methods."""
    families = {}
    for class_name, family in {entry.class_name: entry.family for entry in METHODS.values()}.items():
        families.setdefault(family, []).append(f".. autoclass:: acclimate.{class_name}\n")
    sections = []
    for family, classes in families.items():
        title = Path(app.srcdir, "methods", f"{family}.md").read_text(encoding="utf-8").partition("\n")[0]
        sections.append(f"#{title}\n\n```{{eval-rst}}\n{''.join(classes)}```\n")
    source[0] = source[0].replace("<!-- estimators -->", "\n".join(sections))


def setup(app):
    app.connect("source-read", list_estimators)
