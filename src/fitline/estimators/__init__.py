"""The scikit-learn face of fitline, and the only package that imports scikit-learn."""
