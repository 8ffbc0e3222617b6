"""The partially linear model: eta = terms of X + a smooth function of the controls."""
