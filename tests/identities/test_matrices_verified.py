import json

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import plefka_sym as ps
from plefka_sym import spectra
from plefka_sym.identities.diagrams import eigenvectors, matrix
from plefka_sym.identities.diagrams.independent import rectangular, symmetric
from plefka_sym.identities.verification import verify


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def lattice(side, rng):
    """A periodic square lattice with random signs, by its upper triangle."""
    ring = scipy.sparse.diags_array([1.0, 1.0], offsets=[1, side - 1], shape=(side, side))
    J = scipy.sparse.csr_array(scipy.sparse.kronsum(ring, ring))
    J.data *= rng.choice([-1, 1], J.nnz)
    return J + J.T


def blocks(rng):
    return scipy.linalg.block_diag(*(symmetric("Gaussian", 8, 1, rng) for _ in range(25)))


@pytest.mark.parametrize("entries", ["Gaussian", "+-1", "exponential"])
def test_independent_entries_pass(entries, rng):
    assert verify(symmetric(entries, 200, 1, rng))
    assert verify(rectangular(entries, (200, 300), rng))


def test_a_bare_significance_test_would_reject_sk(rng):
    row = verify(symmetric("Gaussian", 200, 1, rng))[0]
    assert 5 * row.error < abs(row.gap) < row.allowance


@pytest.mark.parametrize("patterns", [20, 100, 600])
def test_hopfield_passes(patterns, rng):
    xi = rectangular("+-1", (patterns, 200), rng)
    assert verify(xi.T @ xi)


def spike(u):
    return np.outer(u, u.conj()) / np.vdot(u, u).real


def failed(value):
    return [row.identity for row in verify(value).failures]


@pytest.mark.parametrize("strength", [3, -3])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_direction_fails_unless_it_is_gaussian(strength, seed):
    rng = np.random.default_rng(seed)
    J = symmetric("Gaussian", 200, 1, rng) + 5 * spike(rng.standard_normal(200))
    assert failed(J + strength * spike(rng.choice([-1, 1], 200))) == ["eigenvectors"]
    assert "eigenvectors" in failed(J + strength * spike(1.0 * (rng.permutation(200) < 20)))
    assert not failed(J + strength * spike(rng.standard_normal(200)))


def test_a_planted_direction_with_the_flatness_of_a_gaussian_fails(rng):
    u = rng.choice([-1, 1], 400) * (np.arange(400) < 250)
    J = ps.sherrington_kirkpatrick(400, rng=rng).J + 10 * np.outer(u, u) / 250
    assert "eigenvectors" in failed(J)


def test_planted_directions_of_the_other_kinds(rng):
    signs, normal = rng.choice([-1, 1], 300), rng.standard_normal(200)
    F = rectangular("Gaussian", (200, 300), rng) + 3 * np.outer(normal, signs) / 250
    assert failed(F) == failed(F.T) == ["singular vectors"]
    J = spectra.Semicircle().sample(300, rng=rng, group="unitary")
    assert failed(J + 3 * spike(np.exp(2j * np.pi * rng.random(300)))) == ["eigenvectors"]
    assert "planted or localised" in str(verify(spike(signs)))  # Hopfield's with one pattern


@pytest.mark.parametrize("group", ["orthogonal", "unitary"])
@pytest.mark.parametrize("values", [[0] * 39 + [6], [-1, 1], np.linspace(-2, 2, 40)])
def test_ritz_vectors_of_a_rotation_have_the_law_of_the_sphere(group, values, rng):
    scores, is_complex = [], group == "unitary"
    for size in range(40, 80):
        J = spectra.rotate(np.resize(values, size), rng=rng, group=group)
        ((_, vectors),) = eigenvectors.directions(J, "directed" if is_complex else "symmetric")
        mean, deviation = eigenvectors.flatness_on_sphere(size, is_complex)
        scores += [*(abs(vectors).sum(axis=1) / np.sqrt(size) - mean) / deviation]
    assert (np.mean(scores), np.std(scores)) == pytest.approx((0, 1), abs=0.15)


def test_a_path_of_rank_one_is_allowed_the_tail_of_its_chi_square(rng):
    u = rng.standard_normal(200)
    u -= u.mean()
    for overlap, passes in (4, True), (6, False):  # in standard deviations
        rows = {row.identity: row for row in verify(spike(u + overlap / np.sqrt(200)))}
        assert rows["edge"].gap > 5 * rows["edge"].error
        assert rows["edge"].passed is passes


def test_the_smallest_lattice_fails(rng):
    assert "neighbours" in failed(lattice(6, rng))
    assert not failed(symmetric("+-1", 36, 1, rng))


def test_structure_fails_and_its_rotation_passes(rng):
    for J in (lattice(15, rng).toarray(), blocks(rng)):
        assert not verify(J)
        assert verify(spectra.rotate(np.linalg.eigvalsh(J), rng=rng))
    F = scipy.linalg.block_diag(*rng.standard_normal((50, 4, 6)))
    assert not verify(F)
    assert verify(spectra.haar_frame(200, 200, rng=rng) @ F @ spectra.haar_frame(300, 300, rng=rng))


@pytest.mark.parametrize("pattern", [np.eye(2), 1 - np.eye(2)])
def test_two_large_blocks_fail(pattern):
    J = ps.sherrington_kirkpatrick(300, rng=0).J * np.kron(pattern, np.ones((150, 150)))
    assert {"blocks"} <= set(failed(J)) <= {"blocks", "eigenvectors"}


def test_every_row_can_fail(rng):
    even = np.kron(np.eye(100), rng.random((4, 4)))
    uneven = even * rng.exponential(size=400)
    for kind in "symmetric", "directed", "bipartite":
        reports = (verify(x if kind == "bipartite" else x + x.T, kind=kind) for x in (even, uneven))
        assert not [a.identity for a, b in zip(*reports, strict=True) if a.passed and b.passed]


def test_hermitian_matrices(rng):
    report = verify(spectra.Uniform().sample(200, rng=rng, group="unitary"))
    assert report.passed
    assert "Hermitian" in report.subject
    assert "symmetric" in verify(lattice(15, rng) * (1 + 0j)).subject


def margins(report):
    return sorted(abs(row.gap) / row.tolerance for row in report)


def test_storage_scale_shift_and_transposition_change_nothing(rng):
    J = lattice(20, rng)
    expected = pytest.approx(margins(verify(J)), abs=1e-7)
    for same in (np.triu(J.toarray()), 1e-200 * J, J + 1e9 * scipy.sparse.eye_array(400)):
        assert margins(verify(same)) == expected
    F = scipy.sparse.csr_array(rng.random((60, 150)) * (rng.random((60, 150)) < 0.05))
    assert margins(verify(F.toarray())) == pytest.approx(margins(verify(F)))
    assert margins(verify(F.T, only="cycles")) == pytest.approx(
        margins(verify(F, only="cycles")), abs=1e-7
    )


def test_both_sides_match_the_public_functions(rng):
    J = blocks(rng)
    J /= np.linalg.eigvalsh(J).std()
    row, square = verify(J)[2], [(0, 1), (1, 2), (2, 3), (3, 0)]
    assert row.left == pytest.approx(ps.diagram_value(square, J))
    assert row.right == pytest.approx(ps.haar_average(square, np.linalg.eigvalsh(J)))


def test_the_allowance_vanishes_with_n(rng):
    small, large = (verify(symmetric("+-1", n, 1, rng)) for n in (100, 400))
    assert all(
        b.tolerance < 0.51 * a.tolerance for a, b in zip(small[:-1], large[:-1], strict=True)
    )


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.ones((5, 5)), {}, "too small"),
        (np.ones(50), {}, "must be a matrix"),
        (np.full((40, 40), np.nan), {}, "must be finite"),
        (0.1 * np.eye(40), {}, "couples nothing"),
        (np.arange(1600).reshape(40, 40), {}, "(?s)not symmetric.*--kind bipartite"),
        (1j * np.ones((40, 50)), {}, "must be real"),
        (np.ones((40, 50)), {"kind": "symmetric"}, "must be square"),
        (np.ones((40, 50)), {"symmetrise": True}, "square couplings"),
        (np.ones((40, 40)), {"only": "iid"}, "group for a matrix"),
    ],
)
def test_bad_matrices(value, options, message):
    with pytest.raises(ps.InputError, match=message):
        verify(value, **options)


def test_what_memory_cannot_hold_is_refused(monkeypatch, rng):
    monkeypatch.setattr(matrix, "MOST_ENTRIES", 40**2)
    for value in (np.ones((41, 41)), lattice(15, rng)):
        with pytest.raises(ps.InputError, match="too large"):
            verify(value)


def test_the_command_on_files(plefka, tmp_path, rng):
    np.savez("both.npz", sk=symmetric("+-1", 200, 1, rng), blocks=blocks(rng))
    assert "passed: all 15 rows" in plefka("verify --matrix both.npz --key sk").stdout
    result = plefka("verify --matrix both.npz --key blocks --json --plot gaps.png", status=1)
    document = json.loads(result.stdout)
    assert not document["passed"]
    assert all(row["passed"] == (abs(row["gap"]) <= row["tolerance"]) for row in document["rows"])
    assert (tmp_path / "gaps.png").read_bytes().startswith(b"\x89PNG")
    np.savetxt("F.csv", rng.standard_normal((60, 60)), delimiter=",")
    plefka("verify --matrix F.csv --layout no-header --kind bipartite")
    assert "--matrix F.csv" in plefka("verify F.csv", status=2).stderr


def test_the_command_on_a_law(plefka, tmp_path):
    result = plefka("verify row-orthogonal:alpha=1/2 --only cycles --jobs 2 --json --plot c.svg")
    rows = json.loads(result.stdout)["rows"]
    assert (rows[1]["left"], rows[1]["method"]) == ("Gamma_2", "exact")
    (square,) = (row for row in rows if row["identity"] == "4-cycle: mean")
    assert square["left"] == pytest.approx(-0.25, abs=1e-3)
    assert "rectangular: cycles" in (tmp_path / "c.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wigner", "unknown law"),
        ("sk --matrix J.npy", "not both"),
        ("--matrix J.npy", "J.npy: No such file"),
        ("--key J", "go with --matrix"),
        ("--only nothing", "unknown group"),
        ("--plot c.jpg", "end its name in"),
        ("--plot missing/c.png", "folder is missing"),
    ],
)
def test_bad_command_lines(plefka, line, message):
    assert message in plefka(f"verify {line}", status=2).stderr
