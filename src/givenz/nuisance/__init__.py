"""The nuisance regressions: the response and the predictor on the controls."""
