import re

import numpy as np
import pandas as pd

from blockggm import DifferentialNetwork, GraphicalLasso
from blockggm.report.methods import describe, reproduction
from blockggm.steps import _SENTENCES, METHODS


def pasted(model):
    """Return the paragraph, which gives no advice, and cites just what its references list."""
    paragraph, references = describe(model.findings_)
    assert not re.search(r"--[a-z]|`", paragraph)
    listed = [re.match(r"(.*?) \((\d{4})\)", work).expand(r"\1, \2") for work in references]
    assert all(work in paragraph for work in listed)
    assert len(set(re.findall(r"\w+, \d{4}(?=[);])", paragraph))) == len(listed)
    return paragraph


def test_no_sentence_of_the_methods_names_a_parameter():
    assert [text for text, shown in _SENTENCES.values() if METHODS in shown and "`" in text] == []


def test_the_methods_say_what_was_done_to_the_data():
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(size=(200, 5)).cumsum(axis=1))
    values[rng.choice(200, 17, replace=False), 2] = np.nan
    model = GraphicalLasso(nonparanormal=True, fdr=0.05, n_resamples=3)
    model.fit(values, covariates=pd.DataFrame({"age": rng.normal(size=200)}))
    paragraph = pasted(model)
    for fact in ("17 values", "ranks", "'age'", "rate of 0.05", "3 random halves", "partial corr"):
        assert fact in paragraph
    assert reproduction(model.findings_).endswith(".fit(X, covariates=covariates)")


def test_the_methods_of_a_joint_model_give_the_groups_and_the_coupling(joint):
    assert "'healthy controls' (n = 400) and 'sick' (n = 500)" in pasted(joint)
    assert "group coupling" in pasted(joint)


def test_the_methods_of_a_difference_give_the_permutations_and_no_advice():
    values = np.random.default_rng(0).normal(size=(80, 4))
    model = DifferentialNetwork(n_permutations=39, n_resamples=0).fit(values, np.arange(80) < 30)
    assert "`n_edges" in model.explanation_
    assert "39 permutations" in pasted(model)
    assert "'False' (n = 50) and 'True' (n = 30)" in pasted(model)
