"""Gross errors, told apart from heavy tails and from rows that follow a pattern of their own.

| Module     | Job                                                                          |
|------------|------------------------------------------------------------------------------|
| `codes`    | numbers such as -999 that stand for a gap                                    |
| `pilot`    | a quick, flexible fit that bad rows do not spoil, to measure errors against  |
| `tails`    | breaks in the tail of some sizes, which no heavy tail would have             |
| `patterns` | whether suspect rows have something in common, and so are no accidents       |
| `judge`    | whether the rows beyond a break are mistakes                                 |
| `slips`    | slipped decimal points in a column, which may leave no break                 |
| `search`   | from those to an `OutlierRule`, in one pass over the rows                    |
| `rule`     | the test that tells the outliers among any rows, and the worst that it finds |
"""
