"""How sure a fit can be: standard errors and tests, intervals, and the influence of each row."""
