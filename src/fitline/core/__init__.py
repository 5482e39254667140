"""The numerical core: sources of rows, terms and bases, the kernels, the digest and the fitted polynomial.

Nothing here knows about files, estimators or statistics.
"""
