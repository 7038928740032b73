"""One diagram in each format."""

import re
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import plefka_sym as ps
from plefka_sym.render.drawing import drawing

AWKWARD = ["</text><script>", r"\input{x}$_^#%&~", "β\x00 é"]
TRIANGLE = [(0, 1), (1, 2), (2, 0)]


def texts(svg):
    return [node.text for node in ET.fromstring(svg).findall("{*}text")]


def places(tikz):
    return [complex(float(x), float(y)) for x, y in re.findall(r"\(([-\d.]+),([-\d.]+)\)", tikz)]


def test_indices_are_those_of_the_formula():
    # The double edge is J_ik, in the caller's numbering, whatever the canonical one is.
    tikz = drawing([(0, 2), (0, 2), (0, 1), (1, 2)], labels=True).to_latex().splitlines()
    labels = {line[-4]: places(line)[0] for line in tikz if "node" in line}
    tail, *_, head = places(next(line for line in tikz if "controls" in line))
    assert {min(labels, key=lambda x: abs(labels[x] - z)) for z in (tail, head)} == {"i", "k"}
    square = ps.Diagram([(0, 2), (0, 3), (1, 2), (1, 3)], "bipartite")
    assert sorted(texts(square.to_svg(labels=True))) == ["i", "j", "μ", "ν"]


def test_rows_are_squares_and_columns_are_dots():
    tikz = ps.Diagram([(0, 1), (0, 2), (0, 3)], "bipartite").to_tikz()
    assert (tikz.count("rectangle"), tikz.count("circle")) == (1, 3)


def test_arrows_point_from_tail_to_head():
    tikz = ps.Diagram([(0, 1), (0, 2), (0, 3)], "directed").to_tikz().splitlines()
    dots = [places(line)[0] for line in tikz if "circle" in line]
    hub = min(dots, key=lambda z: abs(z - np.mean(dots)))
    arrows = [places(line) for line in tikz if "cycle" in line]
    assert len(arrows) == 3
    assert all(abs(tip - hub) > abs(notch - hub) for tip, _, notch, _ in arrows)


def test_labels_stay_text(pdflatex):
    figure = drawing(TRIANGLE, AWKWARD)
    assert sorted(texts(figure.to_svg())) == sorted([*AWKWARD[:2], "β é"])
    others = [
        ps.Diagram([]).to_tikz(),
        ps.Diagram(TRIANGLE, "directed").to_tikz(labels=True),
        ps.Diagram([(0, 1)] * 3, "bipartite").to_tikz(labels=True),
    ]
    body = "\n\n".join([figure.to_latex(), *others])
    pdflatex(
        rf"\documentclass{{article}}\usepackage{{tikz}}\begin{{document}}{body}\end{{document}}"
    )


def test_draw_inks_the_given_axes_and_no_other():
    figure = Figure((4, 2))
    left, right = figure.subplots(1, 2)
    right.set_axis_off()
    before = dict(matplotlib.rcParams)
    assert ps.Diagram(TRIANGLE).draw(left, labels=["$", "_", "\\"]) is left
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    is_ink = np.asarray(canvas.buffer_rgba())[..., 0] < 128
    assert is_ink[:, :200].sum() > 300
    assert not is_ink[:, 200:].any()
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<svg"), ("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("tex", b"\\doc")],
)
def test_the_command_writes_each_format(plefka, tmp_path, suffix, start):
    plefka(f"draw 0-1,0-1,1-2,2-0 --indices -o one.{suffix}")
    with matplotlib.rc_context({"savefig.bbox": "tight", "text.color": "red", "font.size": 30}):
        plefka(f"draw 0-1,0-1,1-2,2-0 --indices -o two.{suffix}")
    one, two = ((tmp_path / f"{name}.{suffix}").read_bytes() for name in ("one", "two"))
    assert one.startswith(start)
    assert one == two


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("draw 0-1,2", "'2' is not an edge"),
        ("draw 0-1,2-3", "connected"),
        ("draw 0-0", "loop"),
        ("draw 0-1 --labels a,b,c", "each of the 2 vertices"),
        ("draw 0-1 -o x.jpg", ".svg, .pdf, .png, .tex"),
        ("draw 0-1,1-2 --kind bipartite", "both a row and a column"),
    ],
)
def test_bad_input_is_named(plefka, tmp_path, line, cause):
    assert cause in plefka(line, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["png", "pdf", "tex"])
def test_a_letter_that_the_format_lacks_is_refused(tmp_path, form):
    figure = drawing([(0, 1)], ["α", "中"])
    with pytest.raises(ps.InputError, match=r"'中'.*\.svg"):
        figure.save(tmp_path / f"a.{form}")
    assert not list(tmp_path.iterdir())
    assert sorted(texts(figure.to_svg())) == ["α", "中"]
    drawing([(0, 1)], ["α", "é"]).save(tmp_path / f"a.{form}")
