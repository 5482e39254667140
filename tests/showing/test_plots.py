import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import sine

import fitline
from fitline import GradientDescent, LinearRegression, PolynomialRegression

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize("scoring", ["r2", "mse"])
def test_a_terrible_score_is_marked_and_flattens_nothing(figures, scoring):
    curve = fitline.learning_curve(PolynomialRegression(10), *sine(), train_sizes=[11, 80, 160], scoring=scoring)
    _, ax = figures.subplots()
    assert curve.plot(ax) is ax
    lines = {line.get_label(): line for line in ax.lines}
    assert_allclose(lines["held out"].get_ydata(), curve.test_scores.mean(axis=1))
    assert list(lines["off the scale"].get_xdata()) == [11]
    assert np.ptp(ax.get_ylim()) < 0.1


def test_fits_beyond_the_training_range(figures):
    X, y = sine()
    X = pd.DataFrame(X, columns=["$a_{$"])
    (ax,) = fitline.plot_fits(model := PolynomialRegression(10).fit(X, y), X, y, span=(-20, 20))
    ax.figure.canvas.draw()  # fails if the name is taken for a formula
    x, drawn = ax.lines[0].get_data()
    assert_allclose(drawn, model.predict(x[:, None]))
    assert_allclose([ax.patches[0].get_x(), ax.patches[0].get_width()], [-2 * np.pi, 4 * np.pi])
    assert np.ptp(ax.get_ylim()) < 12


def test_descent_plots(figures):
    model = LinearRegression(solver=GradientDescent(0.1, initial=[1, 3]), normalize=False).fit(
        [[1], [2], [3], [4]], [4, 6, 10, 15]
    )
    assert_allclose(fitline.plot_cost([model]).lines[0].get_ydata(), model.cost_history_)
    path, optimum = fitline.plot_cost_surface(model).lines
    assert_allclose(path.get_xydata(), model.theta_path_)
    assert_allclose(optimum.get_xydata(), [[-0.5, 3.7]])
    assert_allclose(fitline.plot_cost_surface(model, kind="surface").lines[0].get_data_3d()[2], model.cost_history_)


def test_row_plots(figures, boston):
    effects = LinearRegression().fit(*boston).influence(*boston)
    plots = effects.plot_residuals, effects.plot_predicted, effects.plot_qq, effects.plot_influence
    expected = effects.residuals, effects.fitted, np.sort(effects.studentized), effects.studentized
    for plot, values in zip(plots, expected, strict=True):
        assert_allclose(plot().collections[0].get_offsets()[:, 1], values)


@pytest.mark.parametrize(
    ("name", "printed", "saved"),
    [
        ("sine", ["2  0.148", "10  0.993"], 2),
        ("boston", ["0.930547    0.860049", "1, underfit", "2, needs_more_data", "3, overfit", "derived from race"], 2),
        ("gradient_descent", ["costs 0.625", "-0.500   3.700  0.2875", "diverges", "scaled, rate 1: within"], 1),
    ],
)
def test_examples(figures, monkeypatch, capsys, tmp_path, name, printed, saved):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    output = capsys.readouterr().out
    assert [text for text in printed if text not in output] == []
    assert len(list(tmp_path.glob("*.png"))) == saved
