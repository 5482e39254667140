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

    def grid(self, digests, objective):
        return np.array([6.0, 60.0])

    def path(self, digest, objective, strengths):
        plain = Ridge().path(digest, objective, 0 * strengths)
        return replace(plain, theta=plain.theta / (1 + strengths / digest.weight))


def test_a_new_penalty_needs_nothing_else(rng):
    rows = Rows(rng.normal(size=(60, 30)), rng.normal(size=(60, 1)))
    plain_fit = train(Spec(Terms(30)), rows)
    fit = choose_and_train(Candidates(plain_fit.spec, [1], penalty=Damping()), rows, Splitting()).fit
    assert isinstance(fit.spec.penalty, Damping)
    assert_allclose(fit.predictor(rows), plain_fit.predictor(rows) / (1 + fit.spec.strength / 60))
    assert np.isnan(summarise(fit, list("x" * 30)).p).all()
    assert load_fit(plain(dump_fit(fit))).spec.penalty == fit.spec.penalty
