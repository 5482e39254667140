"""From a table's typed columns to rows of numbers: which columns to use, and how to encode each."""
