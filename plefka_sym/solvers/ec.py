"""Expectation consistency: the resummed TAP equations (VAMP), and adaTAP.

The sites are matched to one Gaussian block, which gives the reaction a. The block also turns the
residual of b = βJm + a m into a Newton-like step. The products in that residual use the matrix
itself, so an error in its factorisation cannot move the means.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from plefka_sym.errors import InputError
from plefka_sym.evaluation.matrices import Array
from plefka_sym.solvers.couplings import Block, Vectors
from plefka_sym.solvers.layers import Inadmissible
from plefka_sym.solvers.models import Model
from plefka_sym.solvers.rectangular import uniform_reactions
from plefka_sym.solvers.scheme import Scheme, largest_eigenvalue

_LEAST_NOISE = 1e-9
"""The least u = Δ/(Δ + V) of a channel. It keeps a noiseless block invertible; the means are exact."""


class Consistency(Scheme):
    """What the two methods share."""

    @abstractmethod
    def _block(self, a: Vectors, v: Vectors) -> tuple[Vectors, Block]:
        """Solve the Gaussian block for the sites' variances and reactions.

        Returns the reactions that it used, which differ only away from a fixed point.
        """

    def _pooled(self, values: Array) -> Any:
        """Return what the block sees of a layer's variances."""
        return values

    def _stiffness(self, a: Vectors, v: Vectors) -> list[Any]:
        """Return u = 1 − a v for each layer."""
        u = [1 - x * y for x, y in zip(a, v, strict=True)]
        return [
            np.maximum(x, _LEAST_NOISE) if layer.is_hidden else x
            for x, layer in zip(u, self.layers, strict=True)
        ]

    def _matched(self, tilts: Vectors) -> tuple[Vectors, Vectors, Vectors, Block]:
        rows = [self.moments(n, tilt) for n, tilt in enumerate(tilts)]
        v = [self._pooled(x[2]) for x in rows]
        used, block = self._block([self._pooled(tilt[0]) for tilt in tilts], v)
        return [x[1] for x in rows], v, used, block

    def _cavities(self, tilts: Vectors) -> list[Array]:
        """Return the tilts that the block puts on the sites."""
        means, v, used, block = self._matched(tilts)
        fields = self.coupling.fields(means)
        steps = block.solve(
            [
                self.beta * f + a * m - x[1]
                for f, a, m, x in zip(fields, used, means, tilts, strict=True)
            ]
        )
        result = []
        for n, step in enumerate(steps):
            new = np.empty_like(tilts[n])
            new[0] = block.reactions[n]
            new[1] = tilts[n][1] + step + (new[0] - used[n]) * (means[n] + v[n] * step)
            result.append(new)
        return result

    def update(self, state: Array) -> Array:
        tilts = self.tilts(state)
        new = self._cavities(tilts)
        # A channel hears from the prior within the same step, as state evolution assumes. A
        # Gaussian one's message is the same whatever it hears.
        if self.layers[0].is_hidden and not self.layers[0].law.is_gaussian:
            new[0] = self._cavities([tilts[0], new[1]])[0]
        return self.start(new)

    def reaction_entropy(self, state: Array) -> float:
        _, v, used, block = self._matched(self.tilts(state))
        u = self._stiffness(used, v)
        excess = sum(np.mean(x - 1) * layer.size for x, layer in zip(u, self.layers, strict=True))
        return float(excess - block.log_det) / 2


class AdaTap(Consistency):
    """One variance for each site, at the cost of inverting a matrix in every step."""

    name = "adatap"

    def __init__(self, model: Model) -> None:
        super().__init__(model, hollow=True)

    def _block(self, a: Vectors, v: Vectors) -> tuple[Vectors, Block]:
        # Where the block is not positive definite, a stiffer one proposes the step.
        for stiffening in (0, *4.0 ** np.arange(-3, 8)):
            try:
                u = [
                    x if layer.is_hidden else x + stiffening
                    for x, layer in zip(self._stiffness(a, v), self.layers, strict=True)
                ]
                block = self.coupling.per_site(u, [self.beta * y for y in v])
            except Inadmissible:
                continue
            used = [
                x - stiffening * (not layer.is_hidden) / np.maximum(y, 1e-100) if stiffening else x
                for x, y, layer in zip(a, v, self.layers, strict=True)
            ]
            return used, block._replace(reactions=[self.beta * x for x in block.reactions])
        raise Inadmissible("the Gaussian block is not positive definite")

    def stability(self, state: Array) -> float:
        """Return 1 − 1/λ, where λ is the largest eigenvalue of the squared correlations."""
        squares = self._correlations(state) ** 2
        return 1 - 1 / max(largest_eigenvalue(squares.__matmul__, len(squares), 1e-3)[0], 1)

    def objections(self, state: Array) -> Iterator[str]:
        if not self.model.is_inference:
            correlations = self._correlations(state)
            top = largest_eigenvalue(correlations.__matmul__, len(correlations), 1e-3)[0]
            yield from _condensation(self, top / len(correlations))

    def _correlations(self, state: Array) -> Array:
        covariance = self.covariance(state)[-self.model.size :, -self.model.size :]
        root = np.sqrt(np.maximum(covariance.diagonal(), 1e-200))
        return np.asarray(covariance / root / root[:, None])


class Vamp(Consistency):
    """One variance for each layer, on a factorisation that the coupling keeps."""

    name = "vamp"

    def __init__(self, model: Model, spectrum: Any = None) -> None:
        from plefka_sym.spectra import Law, RectangularLaw

        super().__init__(model, hollow=False)
        wanted = Law if len(self.layers) == 1 else RectangularLaw
        if spectrum is not None and not isinstance(spectrum, wanted):
            raise InputError(
                f"the spectrum of this model must be a spectra.{wanted.__name__}, not {spectrum!r}"
            )
        if isinstance(spectrum, RectangularLaw):
            rows, columns = self.coupling.sizes
            if abs(float(spectrum.alpha) * columns - rows) > max(1, rows / 100):
                raise InputError(
                    f"the spectrum has alpha = {spectrum.alpha}, but F has {rows}/{columns}"
                )
        elif spectrum is not None and self.layers[0].is_two_valued:
            spectrum = spectrum - spectrum.cumulants(1)[0]  # The diagonal has left J.
        self.spectrum = spectrum

    def _pooled(self, values: Array) -> Any:
        return values.mean()

    def _resummed(self, law: Any, v: Vectors) -> Vectors:
        """Return the reactions −βR(βv), or −C(t)/v with t = β² v v′ for two layers."""
        if len(v) == 1:
            return [-self.beta * law.R(self.beta * v[0])]
        t = max(self.beta**2 * v[0] * v[1], 1e-100)
        rate = self.beta**2 * law.C(t) / t
        return [-rate * v[1] / float(law.alpha), -rate * v[0]]

    def _block(self, a: Vectors, v: Vectors) -> tuple[Vectors, Block]:
        if self.model.is_inference:
            return a, self._inference_block(self._stiffness(a, v), v)
        # Solving for the reaction, and not carrying it, keeps the block positive definite.
        own = self._resummed(self.coupling.law, v)
        block = self.coupling.uniform(self._stiffness(own, v), [self.beta * x for x in v])
        if self.spectrum is None:
            return own, block._replace(reactions=own)
        used = self._resummed(self.spectrum, v)
        return used, block._replace(reactions=used)

    def _inference_block(self, u: Any, v: Any) -> Block:
        # At low noise H(t) has two branches, which only u and v together tell apart.
        block = self.coupling.uniform(u, v)
        return (
            block
            if self.spectrum is None
            else Block(*self._reactions(self.spectrum, u, v), block.solve)
        )

    def _reactions(self, law: Any, u: Any, v: Any) -> tuple[list[Array], float]:
        values, weights = law.gram.quadrature()
        rows, columns = self.coupling.sizes
        counts = weights * columns
        counts[0] -= columns - min(rows, columns)  # The smaller Gram matrix lacks these zeros.
        return uniform_reactions(values, counts, (rows, columns), u, v)

    def reaction_entropy(self, state: Array) -> float:
        if self.spectrum is None or self.model.is_inference:
            return super().reaction_entropy(state)
        v = [self.beta * rows[2].mean() for rows in self.all_moments(state)]
        return float(
            self.layers[-1].size
            * (self.spectrum.G(v[0]) if len(v) == 1 else self.spectrum.H(v[0] * v[1]))
        )

    def stability(self, state: Array) -> float:
        """Return the de Almeida-Thouless number, β² R′(βv) ⟨v_i²⟩ for one layer."""
        rows, law = self.all_moments(state), self.spectrum or self.coupling.law
        v, squares = [x[2].mean() for x in rows], np.array([np.mean(x[2] ** 2) for x in rows])
        if len(v) == 1:
            return float(self.beta**2 * law.R_prime(self.beta * v[0]) * squares[0])
        if not np.all(squares > 1e-200):
            return 0.0
        # With two layers, R′ becomes the matrix −∂a/∂v. Both depend on u, which is varied here.
        a = (
            [x[0].mean() for x in self.tilts(state)]
            if self.model.is_inference
            else self._resummed(law, v)
        )
        u, scaled = np.array(self._stiffness(a, v)), [self.beta * x for x in v]

        def moved(u: Array) -> Array:
            reactions = self.beta * np.array(self._reactions(law, u, scaled)[0]) * v
            return np.array([reactions, 1 / (u + reactions)])

        changes = np.array([moved(u * (1 + x)) - moved(u * (1 - x)) for x in 1e-5 * np.eye(2)])
        slopes = -np.linalg.lstsq(changes[:, 1], changes[:, 0], rcond=None)[0].T
        return float(np.linalg.eigvals(slopes * squares / np.square(v)).real.max())

    def objections(self, state: Array) -> Iterator[str]:
        if self.model.is_inference:
            return
        v = [self.beta * rows[2].mean() for rows in self.all_moments(state)]
        if (law := self.spectrum) is not None:
            low, high = law.edge_stieltjes if len(v) == 1 else (-np.inf, law.critical_t)
            if not low < np.prod(v) < high:
                yield "the variance is beyond the spectral edge"
        own = self.coupling.law
        u = self._stiffness(
            self._resummed(own, [x / (self.beta or 1) for x in v]),
            [x / (self.beta or 1) for x in v],
        )
        edges = np.array((own if len(v) == 1 else own.gram).edges)
        softest = np.min(np.prod(u) - np.prod(v) * edges)
        share = (1 if len(v) == 1 else u[0] + u[1]) / softest / self.model.size
        yield from _condensation(self, share)


def _condensation(scheme: Scheme, share: float) -> Iterator[str]:
    """Object if one mode holds more of the variance than at a critical point, about N^(−1/3).

    A finite matrix's own spectrum has no edge to cross: past the transition its block condenses
    on the top mode instead, and the de Almeida-Thouless number stays just below 1.
    """
    is_exact = all(layer.law.is_gaussian for layer in scheme.layers)
    if not is_exact and share > 1.25 * scheme.model.size ** (-1 / 3):
        yield f"one mode holds {share:.0%} of the variance"
