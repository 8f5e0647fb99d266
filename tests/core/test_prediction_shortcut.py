"""A model may give its held-out predictions directly."""

import numpy as np

from formulacv import Model, cv, load_data, model_frame
from formulacv.core.shortcuts import PredictionShortcut


class Mean(Model):
    def __init__(self, frame):
        self.frame = frame

    def refit(self, frame):
        return Mean(frame)

    def predict_rows(self, rows):
        return np.full(len(rows.matrix), self.y.mean())


class MeanOfTheOthers(PredictionShortcut):
    """It gives up on every tenth split."""

    name, block_size = "means of the others", 16

    def __init__(self, y, plan):
        self.y, self.plan = y, plan

    def predict(self, block):
        means = (self.y.sum() - self.y[self.plan.tests_of(block)]) / (len(self.y) - 1)
        exact = np.array(block) % 10 > 0
        return np.where(exact, means, np.nan)[:, None], exact


class QuickMean(Mean):
    def prediction_shortcut(self, plan):
        return MeanOfTheOthers(self.y, plan) if plan.leaves_one_out else None


def test_flagged_splits_and_the_adjustment_come_from_refits():
    frame = model_frame("mpg ~ 1", load_data("Auto").head(40))
    quick, plain = (cv(kind(frame), "loo") for kind in (QuickMean, Mean))
    assert (quick.method, plain.method) == ("means of the others, with 4 refitted", "refit")
    np.testing.assert_allclose(quick.predictions, plain.predictions)
    np.testing.assert_allclose(quick.delta, plain.delta)


def test_another_refit_does_not_inherit_it():
    class Other(QuickMean):
        def refit(self, frame):
            return Other(frame)

    assert cv(Other(model_frame("mpg ~ 1", load_data("Auto").head(9))), "loo").method == "refit"
