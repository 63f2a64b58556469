"""From a sample to its modules."""

from dataclasses import dataclass

import numpy as np

from blockggm.inference.factors import deflated
from blockggm.inference.modules.beliefs import Beliefs
from blockggm.inference.modules.evidence import ModuleEvidence
from blockggm.inference.modules.search import (
    BRISK,
    THOROUGH,
    Pace,
    are_chance,
    general_module,
    searched,
    thin_out,
)
from blockggm.inference.neighbourhoods import Neighbourhoods
from blockggm.inference.network import selected_neighbourhoods
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.numerics.spectra import Excess
from blockggm.samples.sample import Sample

# The rate at which neighbours are selected for the evidence, whatever that of the reported graph.
EVIDENCE_FDR = 0.1
# Of two modules that have this Jaccard index, one is a copy.
_COPY = 0.5
_POWER_STEPS = 10
# A variable is in no module unless that is less probable than the first, and then in each that is
# more probable than the second. Listing a member raises the expected F1 from about there on.
_UNATTACHED, _LIKELY = 0.07, 0.35


@dataclass(frozen=True)
class GeneralFactor:
    """The weights of its score, and the pairs that come near to being edges without it."""

    weights: Floats
    candidates: Ints | None = None

    def neighbourhoods(self, around: Neighbourhoods) -> Neighbourhoods:
        """Select them again, without the factor."""
        rest = self._removed(around.sample)
        return selected_neighbourhoods(rest, around.prior, EVIDENCE_FDR, self.candidates)

    def _removed(self, sample: Sample) -> Sample:
        """Leave the score the variance that it would have if its variables were independent."""
        filters = self.weights / np.sqrt(self.weights**2 @ sample.diagonal_blocks().ravel())
        factor = sample.factor
        moved = sample.covariance @ filters if factor is None else factor.T @ (factor @ filters)
        variance = moved @ filters
        return deflated(
            sample, Excess(np.array([variance]), moved[:, None] / variance, filters[:, None])
        )


@dataclass(frozen=True)
class Modules:
    """`beliefs` is None if there are no modules."""

    evidence: ModuleEvidence
    beliefs: Beliefs | None
    general: GeneralFactor | None

    @property
    def count(self) -> int:
        return self.beliefs.count if self.beliefs else 0

    def probabilities(self) -> Floats:
        if not self.beliefs:
            return np.zeros((self.evidence.n_variables, 0))
        return self.beliefs.by_module(self.beliefs.state.probabilities).toarray()

    def members(self, overlap: float | None, hard: bool) -> Mask:
        if not self.beliefs:
            return self.probabilities() > 0
        members: Mask = self.beliefs.by_module(_members(self.beliefs, overlap, hard)).toarray()
        return members

    def strengths(self, members: Mask) -> Floats:
        """Return each member's correlation with the rest of its module, and 0 for the others.

        Most members of a module get a positive one.
        """
        directions, strengths = self.evidence.directions, np.zeros(members.shape)
        for module, chosen in enumerate(members.T):
            own = directions[chosen].astype(float)
            score = own[:1].sum(axis=0)
            for _ in range(_POWER_STEPS):  # towards the members' first principal component
                score = (own @ score) @ own / (np.linalg.norm(score) + 1e-300)
            signs = np.copysign(1, own @ score)
            score = signs @ own
            rests = score - signs[:, None] * own
            sizes = np.abs((rests * own).sum(axis=1)) / (np.linalg.norm(rests, axis=1) + 1e-9)
            strengths[chosen, module] = (
                np.clip(sizes, 1e-6, 1) * signs * np.copysign(1, signs.sum())
            )
        return strengths


def find_modules(around: Neighbourhoods, wanted: int | None) -> Modules:
    """Return the `wanted` number of modules, less any copies, or as many as the sample shows."""
    evidence, general = ModuleEvidence.of(around), None
    # The variables that follow only a general factor take up one module.
    beliefs = searched(evidence, wanted and wanted + 1, THOROUGH)
    if around.sample.block_size == 1 and (found := general_module(beliefs)) is not None:
        weights = beliefs.by_module(beliefs.state.weights).toarray()[:, found] * evidence.axes[:, 0]
        around = GeneralFactor(weights).neighbourhoods(around)
        evidence, general = ModuleEvidence.of(around), GeneralFactor(weights, around.promising)
        beliefs = searched(evidence, wanted, THOROUGH)
    if wanted:
        thin_out(beliefs, wanted, THOROUGH)
        if are_chance(beliefs):
            thin_out(beliefs, None, THOROUGH)
    return Modules(evidence, _finished(beliefs, THOROUGH), general)


def find_again(around: Neighbourhoods, count: int, general: GeneralFactor | None) -> Modules:
    """Search afresh in a part of a sample, of which only so much is taken as known."""
    evidence = ModuleEvidence.of(general.neighbourhoods(around) if general and count else around)
    if not count:
        return Modules(evidence, None, general)
    return Modules(evidence, _finished(searched(evidence, count, BRISK), BRISK), general)


def _finished(beliefs: Beliefs, pace: Pace) -> Beliefs | None:
    while beliefs.count:
        beliefs.update(pace.last)
        if not (copies := _copies(beliefs)).any():
            return beliefs
        beliefs.keep(~copies)
    return None


def _members(beliefs: Beliefs, overlap: float | None = None, hard: bool = False) -> Mask:
    """Return which of its contenders each variable is in."""
    probabilities = beliefs.state.probabilities
    best: Mask = probabilities.argmax(axis=1, keepdims=True) == np.arange(probabilities.shape[1])
    if hard:
        return best
    likely: Mask = (probabilities > _LIKELY) & (beliefs.totals.unattached < _UNATTACHED)[:, None]
    if overlap is None:
        return likely
    tied = likely.any(axis=1, keepdims=True)
    further = np.where(tied & ~best, probabilities, -1).ravel()
    further[np.argsort(-further, kind="stable")[round(overlap * len(best)) :]] = -1
    members: Mask = (tied & best) | (further >= 0).reshape(best.shape)
    return members


def _copies(beliefs: Beliefs) -> Mask:
    members = beliefs.by_module(_members(beliefs).astype(float))
    common = (members.T @ members).toarray()
    sizes = common.diagonal()
    ranks = np.argsort(np.argsort(beliefs.totals.gains, kind="stable"))
    alike = common > _COPY * (sizes + sizes[:, None] - common)
    copies: Mask = (alike & (ranks[:, None] < ranks)).any(axis=1)
    return copies
