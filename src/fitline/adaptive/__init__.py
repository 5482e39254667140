"""The adaptive model: a sum of components, each a column's line, curve or levels, or a product of two or three.

Each component has a ridge penalty of its own, which the evidence sets. From rows to a model:

    inputs      the numbers and level codes in a chunk of rows
    copies      equal rows, merged
    blocks      each input's features: a line, the polynomials of a curve, or an indicator for each level
    products    terms, which multiply up to three features
    structure   which terms there are, and the prior on each
    sums        all that the fit needs of the rows
    posterior   the coefficients under given priors
    evidence    the priors that suit the rows best, with `pooling` among components of a kind
    screening   which products to try next
    scales      the target as it is, its square root or its logarithm
    search      those steps in rounds, on a sample
    training    the search, and then a fit of all rows or of further ones; `growth` adds the blocks that those need
    model       the result, as plain data, with its `uncertainty` and its readable `parts`
"""
