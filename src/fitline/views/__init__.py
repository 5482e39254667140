"""Terminal text, plots and HTML. Views read results and compute nothing; users' text stays text in all."""
