"""Gross errors, told apart from heavy tails and from rows that follow a pattern of their own.

| Module     | Job                                                                          |
|------------|------------------------------------------------------------------------------|
| `codes`    | numbers such as -999 that stand for a gap                                    |
| `tails`    | breaks in the tail of some sizes, which no heavy tail would have             |
| `pilot`    | a quick, flexible fit that bad rows do not spoil, to measure errors against  |
| `patterns` | whether suspect rows have something in common, and so are no accidents       |
| `judge`    | whether the rows beyond a break are mistakes                                 |
| `search`   | from those to a `Screen`, in one pass over the rows                          |
| `screen`   | the rule that tells the outliers among any rows, and the worst that it finds |
"""
