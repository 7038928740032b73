import plefka_sym as ps


def test_a_spectrum_that_is_constant_only_at_small_sizes_has_no_l2_rows():
    report = ps.verify(ps.spectra.Hopfield(0.002), only="cycles", rng=0)
    assert not [row for row in report.rows if "L2" in row.identity]
    assert any("left out" in note for note in report.notes)
