"""Independent ladders of replicas: how they are laid out, and how they are run."""

from __future__ import annotations

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.solvers.sampling.costs import LADDERS
from plefka_sym.solvers.sampling.ladders import IDLE_PERIOD, Ladders, Record
from plefka_sym.solvers.sampling.sampled import Stretch
from plefka_sym.solvers.sampling.system import System

_THREADS = 2
"""Fixed, so that a seed gives the same result on any number of cores."""
_SPACING = 1.2
"""Between rungs, in standard deviations of the log weight: about 40% of exchanges succeed."""
_WIDEST_GAP = 4 * _SPACING**2
"""Δt × Δenergy at twice that spacing. A step that proves wider is halved."""
_LONGEST_STEP = 0.15
"""In t. The spread at one rung does not announce a transition beyond it."""
_MOST_RUNGS = 100
"""It bounds the memory, and the time that a replica takes to diffuse along its ladder."""
_SETTLING, _TRIAL = 6, 32
"""Sweeps: on each new rung, and to see whether chains forget where they started."""
_FORGOTTEN = 0.2
"""The most by which chains that have may differ: a variance of a site's mean, over its spread²."""
_MOST_JUMPS = 16
"""Each one more makes the others be tried less often."""
_RECORDED = 1 << 17
"""Entries of one record: few enough to stay in the processor's cache."""
_LONGEST_RECORD = 256
"""In measurements. Each also holds every lane's energy, however small the model is."""
_NO_FIELD = 1e-30
"""The least r. At 0, the log weight of a forbidden state would be 0 × ∞."""
_LAYOUT_SHARE = 0.25
"""Of the budget: the most that cooling may take, which limits the number of rungs."""
_PER_JUMP = 0.7
"""The cost of a jump, in sweeps."""


class _Trial(NamedTuple):
    """Single chains on one rung."""

    ends: Array
    """Each chain's last features, as a column."""
    is_mixing: bool
    """Whether the chains forgot where they started."""
    energy: float
    """The coupling's mean log weight."""
    spreads: Array
    """The standard deviations of the coupling's log weight, and of the sites' own."""
    accepted: Array
    """How often each jump succeeded."""


class Tempering:
    """A sampler that starts from some states' means, and jumps between them.

    The rungs run from t = 0 up to the model. Weak fields can make one of two mirror-image states
    so much heavier that a jump between them fails. Where chains stick, further rungs then scale the
    sites' own log weights by r, down to 0, where that jump is free.

    Attributes
    ----------
    t : ndarray
        The rungs up to the target.
    active : int
        How many rungs move in every round. Chains on the hotter ones mix without help.
    groups : list of Ladders
        Each thread's ladders.
    work, round_cost : float
        The operations that laying the ladders out took, and those in each round.
    """

    def __init__(
        self, system: System, states: Array, budget: float, rng: np.random.Generator
    ) -> None:
        self.system, self._states, self._rng = system, states, rng
        self._sweep, self.work, self.rounds = LADDERS * system.sweep_cost, 0.0, 0
        self._stretches: list[Stretch] = []
        self._jumps, symmetries = system.jumps(states, _MOST_JUMPS)
        rung_cost = 4 * _SETTLING * self._sweep  # That of one short trial.
        t, x = self._annealed(int(np.clip(_LAYOUT_SHARE * budget / rung_cost, 2, _MOST_RUNGS)))
        r, target = [1.0] * len(t), len(t) - 1
        unlike = [system.ordered(), system.typical(states[: LADDERS // 2]), x[0].T]
        starts = np.vstack(unlike)[:LADDERS].T
        cold = self._trial(starts, 1, _TRIAL, self._jumps)
        first = target if cold.is_mixing else self._coldest_mixing(t, starts)
        self._heat(t, x, cold.ends)
        is_used = cold.accepted > 0
        if symmetries and 0 < (count := round(cold.spreads[1] / _SPACING)) <= target - first:
            t, x = t + [1.0] * count, x + [x[target]] * count
            r += np.linspace(1, _NO_FIELD, count + 1)[1:].tolist()
            is_used[:symmetries] = True
        self.t, self.active = np.array(t[: target + 1]), len(t) - first
        self.groups = [
            system.ladders(np.hstack(own), t, r, target, first, self._jumps[is_used])
            for own in zip(*(np.hsplit(rung, _THREADS) for rung in x), strict=True)
        ]
        stride, jumping = self.groups[0].stride, _PER_JUMP * self.active * is_used.any()
        self.round_cost = self._sweep * (self.active + first / IDLE_PERIOD + jumping / stride)
        measured = 1 / stride + self.groups[0].hotter_rungs / IDLE_PERIOD
        self.round_cost += LADDERS * system.measuring_cost * measured

    def run(self, rounds: int) -> Stretch:
        """Run about this many more rounds, and return the sums over the last three quarters."""
        count = -(-rounds // self.groups[0].stride)
        measure = functools.partial(self._measured, count)
        with ThreadPoolExecutor(_THREADS) as pool:
            new = Stretch.beside(pool.map(measure, self.groups, self._rng.spawn(_THREADS)))
        # Stretches are joined until the run has doubled, so that few are held.
        if self._stretches and self.rounds < 2 * self._stretches[-1].start:
            new = self._stretches.pop().then(new)
        self.rounds += count * self.groups[0].stride
        self._stretches.append(new)
        while len(self._stretches) > 1 and 4 * self._stretches[1].start <= self.rounds:
            self._stretches.pop(0)
        return functools.reduce(Stretch.then, self._stretches)

    def _measured(self, count: int, ladders: Ladders, rng: np.random.Generator) -> Stretch:
        """Run one thread's ladders through some measurements."""
        system, move = self.system, self.system.mover(rng)
        system.refresh(ladders)
        longest = int(np.clip(_RECORDED // (ladders.width * len(ladders.x)), 1, _LONGEST_RECORD))

        def stretch(done: int) -> Stretch:
            start = self.rounds + done * ladders.stride
            record = system.record(ladders, min(longest, count - done), start)
            move(ladders, record, start)
            excess = self._excess(ladders, record)
            return Stretch.of(system, self._states, self.t, record, self.rounds, rng, excess)

        return functools.reduce(Stretch.then, map(stretch, range(0, count, longest)))

    def _excess(self, ladders: Ladders, record: Record) -> Array | float:
        """Return the log density of each sample on all the recorded rungs, over the target's.

        This is the balance heuristic of Veach and Guibas (1995). It needs each rung's Z, which the
        rounds so far give. Before there are any, only the target's samples count.
        """
        if not (count := ladders.hotter_rungs):
            return 0.0
        x = record.x.reshape(-1, record.x.shape[2])
        if not self._stretches:
            return np.where(np.arange(len(x)) < len(record.energies) * ladders.width, 0, np.inf)
        bridges = np.concatenate([stretch.bridges for stretch in self._stretches])
        up, down = np.logaddexp.reduce(bridges[..., -count:], axis=0)
        lifts = np.cumsum((up - down)[::-1])[::-1] + np.log(ladders.stride / IDLE_PERIOD)
        logs = np.outer(self.system.energies(x.T), self.t[-count - 1 : -1] - 1) + lifts
        return np.asarray(np.logaddexp.reduce(logs, axis=1, initial=0))

    def _annealed(self, most: int) -> tuple[list[float], list[Array]]:
        """Cool the chains from t = 0, in steps that their spread sets. Return each rung's."""
        chains = np.repeat(self.system.typical(self.system.centre[None]).T, LADDERS, axis=1)
        last = self._trial(chains, 0, _SETTLING, self._jumps[:0])
        t, x = [0.0], [last.ends]
        while t[-1] < 1:
            # Long enough to arrive within ``most`` rungs, unless t would grow by over a half.
            least = min((1 - t[-1]) / max(most - len(t), 1), t[-1] / 2)
            step = min(_SPACING / (last.spreads[0] + 1e-100), _LONGEST_STEP)
            step = max(step, least)
            step = 1 - t[-1] if t[-1] + 1.2 * step > 1 else step  # Leave no sliver.
            while True:  # The two rungs must share some configurations.
                new = self._trial(last.ends, t[-1] + step, _SETTLING, self._jumps[:0])
                if step * (new.energy - last.energy) < _WIDEST_GAP or 2 * len(t) > most:
                    break
                step /= 2
            last = new
            t.append(1.0 if step == 1 - t[-1] else t[-1] + step)
            x.append(new.ends)
        return t, x

    def _heat(self, t: list[float], x: list[Array], cold: Array) -> None:
        """Refill every other ladder from the cold end, so that a lag between the two kinds shows.

        The hotter rungs start from the chain whose energy is the highest: the most ordered one.
        """
        x[-1][:, ::2] = cold[:, : LADDERS // 2]
        chains = cold[:, np.full(LADDERS, self.system.energies(cold.astype(float)).argmax())]
        for rung in range(len(t) - 2, 0, -1):
            chains = self._trial(chains, t[rung], _SETTLING // 2, self._jumps[:0]).ends
            x[rung][:, ::2] = chains[:, ::2]

    def _coldest_mixing(self, t: list[float], starts: Array) -> int:
        """Find by bisection the coldest rung on which chains forget their starts on their own."""
        low, high = 0, len(t) - 1
        while high - low > 1:
            middle = (low + high) // 2
            is_mixing = self._trial(starts, t[middle], _TRIAL, self._jumps[:1]).is_mixing
            low, high = (middle, high) if is_mixing else (low, middle)
        return low

    def _trial(self, starts: Array, t: float, sweeps: int, jumps: Array) -> _Trial:
        """Settle single chains on one rung, and watch them for as long again."""
        chains = self.system.ladders(starts, [t], [1], 0, 0, jumps)
        move = self.system.mover(self._rng)
        means, record, energies = np.zeros(starts.T.shape), self.system.record(chains, 1), []
        for done in range(2 * sweeps):
            move(chains, record, 0)
            if done >= sweeps:
                means += record.x[0] / sweeps
                energies.append(chains.energies.copy())
        self.work += 2 * sweeps * self._sweep * (2 + bool(len(jumps)))
        spreads = np.sqrt(np.var(energies, axis=0, ddof=1).mean(axis=1))
        is_mixing = np.all(
            np.var(means, axis=0, ddof=1) <= _FORGOTTEN * self.system.scales(means) ** 2
        )
        return _Trial(
            chains.x, bool(is_mixing), np.mean(energies, axis=(0, 2))[0], spreads, record.accepted
        )
