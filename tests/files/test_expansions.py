"""Saving and loading expansions."""

import json
import math
import random
from collections import Counter
from pathlib import Path

import pytest
import sympy

import plefka_sym as ps
from plefka_sym.files.atomic import write_lines


@pytest.fixture
def saved(tmp_path):
    ps.expand(5, "ising").save(tmp_path / "phi.json")
    return tmp_path / "phi.json"


@pytest.mark.parametrize(
    "make",
    [
        lambda: ps.expand(0),
        lambda: ps.expand(7),
        lambda: ps.expand(6, fix="mean").select("cactus"),
        lambda: ps.expand(6, [0.5, 1, 2], "gaussian"),
        lambda: ps.expand(6, "ising", [-1, 0, 1], "mean"),
        lambda: ps.derive(5, [0, 1]).expansion,
        lambda: ps.expand(4).select(lambda diagram: False),
    ],
)
def test_round_trip(make, tmp_path):
    phi = make()
    phi.save(tmp_path / "a.json")
    loaded = ps.load(tmp_path / "a.json")
    assert loaded == phi
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


def test_the_document_means_what_it_says(saved):
    document = json.loads(saved.read_text())
    assert document["version"] == 1
    assert len(document["terms"]) == 13 > len(document["weights"])
    for term in document["terms"]:
        entry, edges = (
            document["weights"][term["weight"]],
            [tuple(sorted(e)) for e in term["edges"]],
        )
        m = sympy.symbols(f"m_0:{1 + max(map(max, edges))}")
        own = [{"m": x, "v": 1 - x**2, "a": -2 * x} for x in m]
        indices = iter(entry["monomials"])
        total = sum(
            int(c)
            * math.prod(
                own[site][name] ** n
                for site in range(entry["sites"])
                for name, n in zip(
                    document["variables"][0], document["site_powers"][next(indices)], strict=True
                )
            )
            for c in entry["coefficients"]
        )
        total *= math.prod(x["v"] for x in own[entry["sites"] :])
        total /= math.prod(map(math.factorial, Counter(edges).values()))
        assert sympy.expand(total - ps.weight(edges, "ising")) == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reformatted_file_loads(saved, encoding):
    text = json.dumps(json.loads(saved.read_text()), indent=2, sort_keys=True)
    saved.write_text(text, encoding, newline="\r\n")
    assert ps.load(saved) == ps.expand(5, "ising")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "[1, 2]", "not an expansion"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: text.replace('"version": 1', '"version": 2').replace("[0,1]", "0"), "newer"),
        (lambda text: text.replace('["1"]', '["2"]', 1), "checksum"),
        (lambda text: text.replace('"ising"', '"0,1"'), "checksum"),
        (lambda text: text.replace("-2 m_i", "2 m_i"), "checksum"),
        (lambda text: text.replace('"site_powers": ', '"powers": '), "'site_powers' is missing"),
    ],
)
def test_a_damaged_or_newer_file_is_named(saved, change, cause):
    saved.write_text(change(saved.read_text()))
    with pytest.raises(ps.InputError, match=cause):
        ps.load(saved)


def test_a_negative_weight_number_is_refused(saved):
    """It would count from the end, and the checksum would take it for 0."""
    ps.expand(6, "ising").select("eulerian").save(saved)
    saved.write_text(saved.read_text().replace('"weight":0}', '"weight":-1}', 1))
    with pytest.raises(ps.InputError, match="a weight that is not there"):
        ps.load(saved)


def test_any_damage_gives_the_right_result_or_an_input_error(saved):
    rng, whole, phi = random.Random(0), saved.read_bytes(), ps.load(saved)
    pieces = [
        b"",
        b"0",
        b"9",
        b"-",
        b"e9",
        b"[]",
        b"{}",
        b'"',
        b",",
        b"null",
        b".5",
        b"\xff",
        b"9" * 30,
    ]
    refused = 0
    for _ in range(600):
        at = rng.randrange(len(whole))
        saved.write_bytes(whole[:at] + rng.choice(pieces) + whole[at + rng.randrange(3) :])
        try:
            assert ps.load(saved) == phi
        except ps.InputError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_keeps_the_earlier_file(saved, failure):
    def lines():
        yield "half"
        raise failure

    before = saved.read_bytes()
    with pytest.raises(type(failure)):
        write_lines(saved, lines())
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_of_format_version_1_still_opens():
    path = Path(__file__).parent / "data" / "expansion-v1.json"
    assert ps.load(path) == ps.expand(6, "ising", [-1, 0, 1])
