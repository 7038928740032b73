"""CPU seconds of the large-N predictions. Each row starts with empty tables."""

import time

import numpy as np
import scipy.optimize
import scipy.special  # noqa: F401 (imported here so that no row pays for it)

from plefka_sym import channels, priors, spectra, theory


def main():
    sk, rom = spectra.Semicircle(), spectra.RandomOrthogonal()
    sparse, alpha = priors.GaussBernoulli(0.1), np.linspace(0.02, 1, 50)
    noise, probit = channels.Gaussian(1e-4), channels.Probit(0.01)

    def geometric(ratio):
        return spectra.SingularValues(np.geomspace(0.1, 1, 100), alpha=ratio)

    def sweep(channel, **options):
        return theory.state_evolution(sparse, channel, alpha, **options)

    jobs = {
        "50 α, Gaussian channel, i.i.d.": lambda: sweep(noise),
        "the same, with 50 steps of each vamp trajectory": lambda: sweep(
            noise, method="vamp"
        ).trajectory(50),
        "50 α, Gaussian channel, 100 singular values": lambda: sweep(noise, spectrum=geometric),
        "50 α, probit channel, i.i.d.": lambda: sweep(probit),
        "50 α, probit channel, 100 singular values": lambda: sweep(probit, spectrum=geometric),
        "thresholds of the perceptron": lambda: theory.thresholds(priors.Ising(), channels.Sign()),
        "thresholds of phase retrieval": lambda: theory.thresholds(
            priors.Gaussian(), channels.Absolute()
        ),
        "one α, logistic channel as a Likelihood": lambda: theory.state_evolution(
            sparse, channels.Likelihood(lambda y, z: -np.logaddexp(0, -y * z), labels=[-1, 1]), 2
        ),
        "one α, Laplace noise as a Likelihood": lambda: theory.state_evolution(
            sparse, channels.Likelihood(lambda y, z: np.log(5) - 10 * abs(y - z)), 0.8
        ),
        "replica symmetry, SK at β = 2": lambda: theory.replica_symmetric(sk, 2),
        "one step, SK at β = 5": lambda: theory.one_step_rsb(sk, 5),
        "one step, spins −1, 0 and 1, SK at β = 5": lambda: theory.one_step_rsb(
            sk, 5, prior=priors.Discrete([-1, 0, 1], [1, 2, 1])
        ),
        "one step, two Gaussian peaks, SK at β = 5": lambda: theory.one_step_rsb(
            sk, 5, prior=priors.GaussianMixture([1, 1], [-1, 1], [0.02, 0.02])
        ),
        "one step, 24 Gaussian peaks in a field, SK at β = 10": lambda: theory.one_step_rsb(
            sk, 10, field=0.3, prior=priors.GaussianMixture(1, np.linspace(-2, 2, 24), 0.001)
        ),
        "replica symmetry, a matrix of SK + 2/N, N = 400": lambda: theory.replica_symmetric(
            sk.sample(400, rng=0) + 2 / 400, 0.8
        ),
        "capacity of the Hopfield model": theory.capacity,
        "glass temperatures, orthogonal model": lambda: theory.glass_temperatures(rom),
        "12 Ising replicas": lambda: theory.replicated_free_entropy(sk, (1 + np.eye(12)) / 2),
    }
    for name, job in jobs.items():
        start = time.process_time()
        job()
        print(f"| {name} | {time.process_time() - start:.2f} |", flush=True)


if __name__ == "__main__":
    main()
