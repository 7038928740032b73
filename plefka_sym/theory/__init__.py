"""Predictions at large N, which need a spectrum but no instance of the matrix."""

from plefka_sym.theory.breaking import (
    GlassTemperatures,
    OneStep,
    glass_temperatures,
    one_step_rsb,
)
from plefka_sym.theory.evolution import StateEvolution, state_evolution
from plefka_sym.theory.recovery import Thresholds, thresholds
from plefka_sym.theory.replicated import Replicated, replicated_free_entropy
from plefka_sym.theory.spheres import Spherical, bipartite_spherical, spherical
from plefka_sym.theory.symmetric import ReplicaSymmetric, replica_symmetric

__all__ = [
    "GlassTemperatures",
    "OneStep",
    "ReplicaSymmetric",
    "Replicated",
    "Spherical",
    "StateEvolution",
    "Thresholds",
    "bipartite_spherical",
    "glass_temperatures",
    "one_step_rsb",
    "replica_symmetric",
    "replicated_free_entropy",
    "spherical",
    "state_evolution",
    "thresholds",
]
