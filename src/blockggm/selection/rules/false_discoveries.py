"""The default rule for networks: the penalty proposes, and a test decides."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from blockggm.inference.likelihood import maximum_likelihood
from blockggm.inference.network import TestedNetwork, tested_network
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial
from blockggm.steps import Step, step


@dataclass(frozen=True)
class FalseDiscoveries(Rule):
    fdr: float

    def choose(self, problem: LikelihoodProblem) -> Choice:
        proposal = problem.fit(problem.proposing_alpha)
        tested, reported = self._tested(problem, proposal)
        refit, first = (
            maximum_likelihood(tested.sample, tested.edges.pairs, problem.gap),
            proposal.solution,
        )
        solution = replace(
            first,
            estimate=refit.estimate,
            converged=first.converged and refit.converged,
            residual=max(first.residual, refit.residual),
        )
        trial = Trial(proposal.alpha, proposal.n_edges, float("nan"))
        steps = self._steps(problem, tested, reported)
        return Choice(
            replace(reported, solution=solution), proposal, [trial], steps, repeat=self._repeat
        )

    def _repeat(self, problem: LikelihoodProblem) -> Fit:
        return self._tested(problem, problem.fit(problem.proposing_alpha, rough=True))[1]

    def _tested(self, problem: LikelihoodProblem, proposal: Fit) -> tuple[TestedNetwork, Fit]:
        tested = tested_network(problem.sample, proposal.weights, problem.prior, self.fdr)
        return tested, proposal.with_tests(tested.edges)

    def _steps(self, problem: LikelihoodProblem, tested: TestedNetwork, fit: Fit) -> list[Step]:
        sample, p = problem.sample, problem.sample.n_variables
        steps = [
            step("edge_tests", fdr=self.fdr, count=fit.n_edges),
            step("refit", alpha=fit.alpha),
        ]
        if sample.n_groups > 1:
            steps.append(step("group_tests", fdr=self.fdr))
        if tested.n_saturated:
            steps.append(step("saturated", count=tested.n_saturated))
        if 2 * fit.n_edges < p:
            level = self.fdr * (fit.n_edges + 1) / (p * (p - 1) / 2)
            freedom = max(sample.effective_sizes.sum() - 3, 1)
            least = np.tanh(np.sqrt(special.chdtri(sample.block_size**2, level) / freedom))
            steps.append(step("few_edges", least=least))
        return steps
