"""Tables: files to typed batches, columns to numbers, and the model of a table."""
