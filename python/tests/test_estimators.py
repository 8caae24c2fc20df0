import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import hfopt


@pytest.fixture
def trees(rng):
    kinds = rng.choice(["oak", "pine", "NA"], 120)
    frame = pd.DataFrame(
        {
            "kind": kinds,
            "plot": pd.Categorical(rng.integers(1, 4, 120)),
            "age": pd.array(rng.integers(5, 50, 120), dtype="Int64"),
            "is_wet": rng.random(120) < 0.5,
            "seen": pd.date_range("2020-01-01", periods=120),
        }
    )
    height = frame.age.astype(float) / 2 + 10 * (kinds == "NA") + 5 * (frame["plot"] == 2) + frame.is_wet
    return frame, height.rename("height")


@pytest.mark.parametrize("estimator", [hfopt.HFRegressor, hfopt.HFClassifier])
def test_scikit_learn_s_checks(estimator, device):
    # Which rows are held out follows their order, and so differs between weighted and repeated rows.
    unequal = {"check_sample_weight_equivalence_on_dense_data": "the fit is randomised"}
    # Default fits of the checks' tiny tables make some 200,000 updates in all, which takes a GPU many minutes.
    hidden = None if device == "cpu" else 16
    results = check_estimator(estimator(hidden, backend=device), on_skip=None, expected_failed_checks=unequal)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_grid_search_over_a_pipeline_in_several_processes(device):
    inputs, species = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(PCA(3), hfopt.HFClassifier(backend=device))
    search = GridSearchCV(pipeline, {"hfclassifier__hidden": [(), 8]}, cv=3, n_jobs=2, error_score="raise")
    assert min(search.fit(inputs, species).cv_results_["mean_test_score"]) > 0.93


def test_a_raw_frame_trains_and_survives_pickling(trees, device, caplog):
    frame, height = trees
    model = hfopt.HFRegressor(8, loss=hfopt.Huber(2), backend=device).fit(frame, height)
    assert np.abs(model.predict(frame) - height).max() < 0.2
    assert "seen (dates)" in repr(model.model_)
    assert "plot (3 categories)" in repr(model.model_)
    frame.loc[0, ["kind", "age"]] = ["elm", pd.NA]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))
    assert "'elm' was not in the training data" in caplog.text
    assert "1 in age" in caplog.text


def test_a_stray_word_among_numbers_is_an_error_that_leaves_no_stale_model(trees, device):
    frame, height = trees
    model = hfopt.HFRegressor(4, max_updates=2, backend=device).fit(frame, height)
    frame["age"] = [*frame.age[:-1], "old"]
    with pytest.raises(ValueError, match="row 120.*'age'.*'old'"):
        model.fit(frame, height)
    with pytest.raises(NotFittedError):
        model.predict(frame)


@pytest.mark.parametrize(
    "labels", [[2, 10, -1], ["b", "NA", ""], ["01", "1", "1.0"], [True, False], [2**62, 2**62 + 1]]
)
def test_any_labels_come_back_as_they_were(labels, device):
    positions = np.arange(30) % len(labels)
    inputs, targets = np.eye(3)[positions], np.array(labels)[positions]
    model = hfopt.HFClassifier((), backend=device).fit(inputs, targets)
    np.testing.assert_array_equal(model.predict(inputs), targets, strict=True)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(inputs).argmax(1)], targets)


def test_whole_numbers_are_quantities_to_a_regressor(device):
    inputs = np.arange(40.0)[:, None]
    targets = np.column_stack([inputs[:, 0] // 20, inputs[:, 0] // 20])
    predictions = hfopt.HFRegressor((), weight_decay=0, backend=device).fit(inputs, targets).predict(inputs)
    np.testing.assert_allclose(
        predictions[:, 1], np.polyval(np.polyfit(inputs[:, 0], targets[:, 1], 1), inputs[:, 0]), atol=1e-3
    )


def test_a_default_regressor_has_error_bars_that_survive_pickling(rng, device):
    inputs = rng.uniform(-1, 1, (1400, 2))
    targets = np.sin(3 * inputs[:, 0]) + rng.normal(0, 0.1, 1400)
    regressor = hfopt.HFRegressor(backend=device).fit(inputs[:400], targets[:400])
    assert sum(share for _, share in regressor.fit_.ensemble) == pytest.approx(1)
    assert regressor.model_.network.parameters.size == sum(map(np.size, regressor.model_.network.state_dict().values()))
    means, deviations = pickle.loads(pickle.dumps(regressor)).predict(inputs[400:], return_std=True)
    np.testing.assert_array_equal(means, regressor.predict(inputs[400:]))
    assert np.std((targets[400:] - means) / deviations) == pytest.approx(1, abs=0.15)
    bounds = regressor.model_.predict(inputs[400:], interval=0.8)
    low, high = bounds["column3.low"], bounds["column3.high"]
    assert np.mean((low < targets[400:]) & (targets[400:] < high)) == pytest.approx(0.8, abs=0.07)


def test_weights_of_rows_and_of_classes(device):
    frame = pd.DataFrame({"sample_weight": [0, 0, 1, 1]})
    exact = {"hidden": (), "weight_decay": 0, "backend": device}
    regressor = hfopt.HFRegressor(**exact).fit(frame, [1.0, 5, 2, 100], sample_weight=[3, 1, 2, 0])
    np.testing.assert_allclose(regressor.predict(frame), 2, rtol=1e-3)
    classifier = hfopt.HFClassifier(class_weight={True: 3, False: 1, "spare": 9}, **exact)
    assert classifier.fit(frame, [True, False] * 2).predict_proba(frame)[0, 1] == pytest.approx(0.75, abs=1e-3)
    with pytest.raises(ValueError, match="names 'yes'"):
        classifier.set_params(class_weight={"yes": 3}).fit(frame, [True, False] * 2)


def test_a_pickle_without_the_newer_parameters_can_be_fitted_again(device):
    old = hfopt.HFClassifier((), backend=device)
    del old.literal, old.verbatim, old.class_weight
    assert pickle.loads(pickle.dumps(old)).fit([[0], [1]], ["a", "b"]).predict([[1]]) == ["b"]
