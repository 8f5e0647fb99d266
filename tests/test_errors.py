import warnings

import pytest

from formulacv import FormulaCVError, FormulaCVWarning, cv_glm, lm, load_data

Auto = load_data("Auto")


def test_a_notebook_shows_only_the_users_lines_and_the_message():
    with pytest.raises(FormulaCVError) as caught:
        lm("mpg ~ horsepowr", Auto)
    place, message = caught.value._render_traceback_()
    assert 'lm("mpg ~ horsepowr", Auto)' in place
    assert message.startswith("FormulaError: no column named 'horsepowr'")


def test_a_warning_points_at_the_users_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FormulaCVWarning)
        cv_glm("mpg ~ weight", Auto.head(32), K=10)
    assert [warning.filename for warning in caught] == [__file__]
