"""Boosted trees and a neural net. Each is fitted to training rows, and predicts new rows."""

import warnings

import numpy as np
lazy import lightgbm
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.neural_network import MLPClassifier, MLPRegressor

from givenz.arrays import Floats

PACKAGES = ("lightgbm", "sklearn")
TREES = 100
# The rows that a net sees over all its epochs, which takes under a second.
TRAINING_ROWS = 300_000


def predict_trees(
    train: Floats, target: Floats, new: Floats, weight: Floats | None = None, **options: object
) -> Floats:
    """Fit boosted trees and predict at `new`. `options` are LightGBM parameters."""
    settings = {"learning_rate": 0.06, "num_leaves": 15, "num_threads": 1, "verbose": -1} | options
    model = lightgbm.train(settings, lightgbm.Dataset(train, target, weight=weight), TREES)
    return np.asarray(model.predict(new, num_threads=1))


def predict_net(train: Floats, target: Floats, new: Floats, is_event: bool) -> Floats:
    kind = MLPClassifier if is_event else MLPRegressor
    epochs = TRAINING_ROWS // len(target)
    net = kind(hidden_layer_sizes=(32, 32), alpha=0.05, max_iter=epochs, random_state=0)
    centre, scale = (0, 1) if is_event else (target.mean(), target.std())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        net.fit(train, (target - centre) / scale)
    prediction = net.predict_proba(new)[:, 1] if is_event else net.predict(new)
    return np.asarray(centre + scale * prediction)
