"""A penalty is one class: defined here, it is trained, searched, saved and kept from p-values like ours."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from fitline.core.rows import Rows
from fitline.core.terms import Terms
from fitline.fitting.penalties import Penalty, Ridge
from fitline.fitting.spec import Spec
from fitline.fitting.train import train
from fitline.inference.statistics import summarise
from fitline.selection.search import Candidates
from fitline.selection.validation import Splitting
from fitline.storage.fields import plain
from fitline.storage.fit import dump_fit, load_fit
from fitline.workflow.choosing import choose_and_train


class Damping(Penalty):
    """Divides the least-squares predictions by 1 + strength / weight sum."""

    name = "damping"
    grid = np.array([0.1, 1.0, 10.0])

    def solve(self, problem, solver):
        solution = solver.solve(problem)
        theta = solution.polynomial.theta / (1 + self.strength / problem.weight)
        return replace(solution, polynomial=replace(solution.polynomial, theta=theta, low=None), squared_errors=None)

    @classmethod
    def path(cls, digest, objective, strengths):
        return Ridge.path(digest, objective, 0 * strengths) / (1 + strengths / digest.weight)[:, None]


def test_a_new_penalty_needs_nothing_else(rng):
    rows = Rows(rng.normal(size=(60, 30)), rng.normal(size=(60, 1)))
    plain_fit = train(Spec(Terms(30)), rows)
    fit = choose_and_train(Candidates(plain_fit.spec, [1], [60, 600], penalty=Damping), rows, Splitting()).fit
    assert isinstance(fit.spec.penalty, Damping)
    assert_allclose(fit.predictor(rows), plain_fit.predictor(rows) / (1 + fit.spec.strength / 60))
    assert np.isnan(summarise(fit, list("x" * 30)).p).all()
    assert load_fit(plain(dump_fit(fit))).spec.penalty == fit.spec.penalty
