import numpy as np
import pytest
from matplotlib.figure import Figure

import plefka_sym as ps
from plefka_sym import channels, priors, spectra
from plefka_sym.render.runs import plot_run

PRIOR = priors.GaussBernoulli(0.5)


def model(law, channel, size=600, scale=1):
    rng = np.random.default_rng(1)
    F = scale * law.sample(size, rng=rng)
    return ps.GLM(F, channel.sample(F @ PRIOR.sample(size, rng=rng), rng=rng), PRIOR, channel)


@pytest.mark.parametrize(
    ("method", "law", "channel", "scale"),
    [
        ("amp", spectra.IID(0.8), channels.Gaussian(0.05), 1),
        ("vamp", spectra.RowOrthogonal(0.8), channels.Gaussian(0.5), 3),
        ("vamp", spectra.IID(2), channels.Probit(0.1), 1),
    ],
)
def test_a_run_lies_on_its_prediction(method, law, channel, scale):
    solution, ax = ps.solve(model(law, channel, scale=scale), method), Figure().subplots()
    assert plot_run(solution, ax) is ax
    predicted, measured = (line.get_ydata() for line in ax.lines)
    assert list(measured) == solution.history.variances
    assert measured == pytest.approx(predicted, rel=0.25)  # samples of this size vary by 10%
    assert predicted[-1] < predicted[0] / 2


def test_a_warm_start_is_predicted_from_where_it_starts():
    problem = model(spectra.IID(0.8), channels.Gaussian(0.05), 100)
    warm = ps.solve(problem, "vamp", start=ps.solve(problem, "amp"))
    predicted, measured = (line.get_ydata() for line in plot_run(warm, Figure().subplots()).lines)
    assert predicted[0] == pytest.approx(measured[0], rel=1e-3)


def test_a_run_that_has_no_prediction_is_refused():
    scaled = model(spectra.IID(0.8), channels.Gaussian(0.5), 40, scale=3)
    for problem, method, message in [
        (scaled, "amp", "variance 1/N"),
        (scaled, "adatap", "not adatap on a GLM"),
        (ps.sherrington_kirkpatrick(8, rng=0, beta=0.2), "vamp", "on a Pairwise"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            plot_run(ps.solve(problem, method))
