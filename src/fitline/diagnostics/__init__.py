"""What to make of a fit: its verdict, checks of the data behind it, and the effect of each column."""
