"""Sphinx settings. Build with ``sphinx-build -W docs docs/_build``, which needs no network."""

import re
from importlib.metadata import version as installed_version
from pathlib import Path

project = "plefka_sym"
release = installed_version("plefka-sym")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "code"
myst_heading_anchors = 3

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False

html_title = f"{project} {release}"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}

GALLERY = Path(__file__).parent.parent / "gallery" / "README.md"


def reveal_directives(app, page, source):
    """Unwrap ``<!-- sphinx ... -->``: directives that a code host should not show."""
    source[0] = re.sub(r"<!-- sphinx\n(.*?)-->", r"\1", source[0], flags=re.DOTALL)


def redirect_gallery(app, page, source):
    """Point links to the gallery, which lies outside docs/, at the page that includes it."""
    source[0] = source[0].replace("](../gallery/README.md", "](gallery.md")
    if page == "gallery":
        text = GALLERY.read_text("utf-8").replace("](../docs/", "](")
        source[0] = re.sub(r"\]\(([\w-]+\.(?:svg|png))\)", r"](../gallery/\1)", text)
        app.env.note_dependency(str(GALLERY))


def keep_formulas(app, what, name, obj, options, lines):
    """Set a docstring's indented formulas as typed, and keep |x| in its prose an absolute value."""
    paragraphs = []
    for text in "\n".join(lines).split("\n\n"):
        if text.startswith("    "):
            text = f".. code-block:: text\n\n{text}"
        elif ">>>" not in text:
            text = re.sub(r"(``.*?``)|\|", lambda found: found[1] or r"\|", text)
        paragraphs.append(text)
    lines[:] = "\n\n".join(paragraphs).split("\n")


def setup(app):
    app.connect("source-read", reveal_directives)
    app.connect("source-read", redirect_gallery)
    app.connect("autodoc-process-docstring", keep_formulas, priority=400)  # Before napoleon.
