"""What a user would write in place of `fitline fit`. Usage: peer_script.py JOB ARGUMENT..."""

import sys


def prepared(path, target):
    import pandas as pd

    frame = pd.read_csv(path)
    y = frame.pop(target)
    numeric = frame.select_dtypes("number")
    dummies = pd.get_dummies(frame, drop_first=True).drop(columns=numeric.columns)
    gaps = numeric.isna().loc[:, lambda flags: flags.any()]
    return (
        pd.concat([numeric.fillna(numeric.median()), dummies, gaps.add_suffix(" missing")], axis=1),
        y,
        numeric.shape[1],
        dummies.shape[1],
    )


def line(path, target):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import KFold, cross_val_score

    X, y, *_ = prepared(path, target)
    cross_val_score(LinearRegression(), X, y, cv=KFold(5, shuffle=True, random_state=0))
    return LinearRegression(tol=1e-12).fit(X, y).score(X, y)


def search(path, target, highest):
    """The same terms as fitline's: powers of the numbers, and categories times the lower powers."""
    import numpy as np
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, PolynomialFeatures

    X, y, k, dummies = prepared(path, target)

    def expand(x, degree):
        powers, lower = (PolynomialFeatures(d, order="F").fit_transform(x[:, :k]) for d in (degree, degree - 1))
        return np.hstack([powers[:, 1:], *(lower * x[:, [k + j]] for j in range(dummies)), x[:, k + dummies :]])

    grid = {
        "functiontransformer__kw_args": [{"degree": degree} for degree in range(1, int(highest) + 1)],
        "ridge__alpha": len(y) * np.r_[0, 10.0 ** np.arange(-8, 2, 0.5)],
    }
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), FunctionTransformer(expand), Ridge())
    return GridSearchCV(pipeline, grid, cv=KFold(5, shuffle=True, random_state=0)).fit(X.to_numpy(float), y).best_score_


def use(verb, path, target):
    """Read a table and apply a model, whose few training rows stand in for loading one."""
    import pandas as pd
    from sklearn.linear_model import LinearRegression

    frame = pd.read_csv(path)
    X, y = frame.drop(columns=target), frame[target]
    model = LinearRegression().fit(X[:50], y[:50])
    return model.score(X, y) if verb == "score" else frame.assign(prediction=model.predict(X)).to_csv(index=False)


def big(reader, path, target):
    """One plain fit of a numeric CSV. Prints the first slope."""
    if reader == "pandas":
        import pandas as pd
        from sklearn.linear_model import LinearRegression

        X = pd.read_csv(path)
        y = X.pop(target)
    else:
        import polars as pl

        if reader == "intelex":
            from sklearnex.linear_model import LinearRegression
        else:
            from sklearn.linear_model import Ridge

            def LinearRegression():
                return Ridge(alpha=0)

        frame = pl.read_csv(path)
        X, y = frame.drop(target).to_numpy(), frame[target].to_numpy()
    return LinearRegression().fit(X, y).coef_[0]


if __name__ == "__main__":
    print({"line": line, "search": search, "use": use, "big": big}[sys.argv[1]](*sys.argv[2:]))
