"""Each variable's amplitude as a log-linear function of the design, so that it can be removed."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.samples.design import Design
from blockggm.samples.scores import group_means

_SCORING_STEPS = 6
# The covariates' effects are shrunk by so many samples without any, since a batch may be tiny.
_PRIOR_SAMPLES = 10


def fitted_variances(centred: Floats, design: Design, size: int) -> tuple[Floats, Floats]:
    """Return the variance of each sample and variable, and an unbiased stand-in for its logarithm.

    These are the mean and the working response of a gamma regression of the squares.
    """
    stacked, groups = centred.reshape(len(centred), -1, size), design.groups
    energies = np.einsum("npa,npa->np", stacked, stacked) / size
    variances = np.maximum(group_means(energies, groups), 1e-300)[groups]
    if design.covariates:
        matrix = design.covariates.matrix
        # An indicator keeps its scale, so that a rare level is shrunk the more.
        spreads = np.where(np.isin(matrix, (0, 1)).all(axis=0), 1, matrix.std(axis=0))
        regressors = (matrix - group_means(matrix, groups)[groups]) / spreads
        ridge = _PRIOR_SAMPLES * np.eye(len(spreads))
        inverse = np.linalg.inv(regressors.T @ regressors + ridge)
        slopes = np.zeros((len(spreads), energies.shape[1]))
        for _ in range(_SCORING_STEPS):
            excess = np.nan_to_num(energies / variances - 1)
            slopes += np.clip(inverse @ (regressors.T @ excess - ridge @ slopes), -1, 1)
            variances = np.exp(regressors @ slopes)
            variances *= np.maximum(group_means(energies / variances, groups), 1e-300)[groups]
    unbiased = np.log(np.bincount(groups) / np.maximum(np.bincount(groups) - 1, 1))[groups, None]
    return variances, np.log(variances) + unbiased + np.nan_to_num(energies / variances - 1)
