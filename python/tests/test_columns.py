"""What becomes of a frame's columns."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hfopt

KINDS = np.arange(60) % 3
EFFECTS = np.array([5.0, -2.0, 1.0])[KINDS]
SPELLINGS = [["1.1", "1.10", "2"], ["01", "1", "001"], [2**60, 2**60 + 1, 2**60 + 2]]


@pytest.fixture
def linear(device):
    return hfopt.HFRegressor((), weight_decay=1e-9, backend=device)


def test_booleans_may_come_back_as_numbers(linear):
    frame = pd.DataFrame({"is_first": KINDS == 0})
    linear.fit(frame, 3.0 * frame.is_first)
    np.testing.assert_allclose(linear.predict(frame.astype(float)), 3.0 * frame.is_first, atol=1e-3)


@pytest.mark.parametrize("labels", SPELLINGS)
@pytest.mark.parametrize("categorical", [None, "code", [True], np.array([True])])
def test_categories_that_are_equal_as_floats_stay_apart(labels, categorical, linear):
    plain = pd.DataFrame({"code": np.array(labels)[KINDS]})
    linear.set_params(categorical=categorical).fit(plain.astype("category") if categorical is None else plain, EFFECTS)
    for row in range(3):
        assert linear.predict(plain.iloc[[row]]) == pytest.approx(EFFECTS[row], abs=1e-3)


@pytest.mark.parametrize("labels", [[True, False, True], ["NA", "1", "-2"], [-1, 2, 10], *SPELLINGS[:2]])
def test_a_model_answers_in_the_labels_that_it_was_given(labels, device):
    frame = pd.DataFrame({"kind": np.array(list("abc"))[KINDS], "label": pd.Categorical(np.array(labels)[KINDS])})
    model = hfopt.Model(frame, hidden=(), backend=device)
    model.fit(frame)
    assert [model.predict(frame.iloc[[row]])["label"].item() for row in range(3)] == labels


def test_durations_are_seconds_in_any_unit(linear):
    frame = pd.DataFrame({"wait": (KINDS * 60).astype("timedelta64[s]")})
    linear.fit(frame, KINDS)
    for form in (frame.astype("timedelta64[ns]"), frame.astype(object), pd.DataFrame({"wait": KINDS * 60})):
        np.testing.assert_allclose(linear.predict(form), KINDS, atol=1e-3)


def test_a_masked_input_is_missing(linear):
    linear.fit(KINDS[:, None], 2 * KINDS)
    assert linear.predict(np.ma.array([[50.0]], mask=True)) == pytest.approx(linear.predict([[np.nan]]))


def test_choices_that_may_mean_two_things_are_refused(linear):
    with pytest.raises(hfopt.InputError, match="1 may mean a position"):
        hfopt.Model(pd.DataFrame({2: KINDS, 0: KINDS, 1: EFFECTS}), targets=1)
    with pytest.raises(hfopt.InputError, match="for each of the 2 columns"):
        hfopt.Model({"a": KINDS, "b": EFFECTS}, categorical=[True])
    with pytest.raises(hfopt.InputError, match="options cannot have max_updates"):
        linear.set_params(options={"max_updates": 9}).fit(KINDS[:, None], EFFECTS)


def test_a_pickle_names_no_private_module(linear):
    assert b"hfopt._" not in pickle.dumps(linear.set_params(loss=hfopt.Huber(1)).fit(KINDS[:, None], EFFECTS))


def test_an_arrow_table_or_a_record_array_is_matched_by_name(device):
    frame = pd.DataFrame({"a": EFFECTS, "kind": np.array(list("uvw"))[np.arange(60) // 20], "b": np.arange(60.0)})
    model = hfopt.Model(frame.assign(y=frame.a - frame.b), hidden=(), backend=device)
    turned = frame[["b", "kind", "a"]]
    for table in (pa.Table.from_pandas(turned), pa.RecordBatch.from_pandas(turned), turned.to_records(index=False)):
        np.testing.assert_array_equal(model.predict(table)["y"], model.predict(frame)["y"])
    with pytest.raises(hfopt.InputError, match="cannot read the column names"):
        model.predict(pa.Table.from_pandas(turned).to_reader())


def test_a_classifier_tells_labels_apart_that_differ_only_in_case(device):
    labels = np.array(["a", "A", "NA"])[KINDS]
    classifier = hfopt.HFClassifier((), backend=device).fit(np.eye(3)[KINDS], labels)
    np.testing.assert_array_equal(classifier.predict(np.eye(3)), labels[:3])


def test_a_file_has_an_encoding_and_answers_line_up_with_its_rows(device, tmp_path):
    path = tmp_path / "towns.csv"
    path.write_text("x,town\n1,Łódź\n,\n9,Kraków\n", encoding="iso8859-2")
    with pytest.raises(hfopt.InputError, match="line 2 is not UTF-8"):
        hfopt.Model(path)
    model = hfopt.Model(path, encoding="latin2", hidden=(), backend=device)
    model.fit(path)
    answers = model.predict(path)
    assert list(answers["town"]) == ["Łódź", "", "Kraków"]
    assert list(np.isnan(answers["p(town=Łódź)"])) == [False, True, False]


def test_escape_codes_reach_neither_notices_nor_errors_nor_a_description(device, caplog):
    model = hfopt.Model({"a\x1b[2J": [1, np.nan, 3], "y": ["\x9b1m", "b", "b"]}, backend=device)
    with pytest.raises(hfopt.InputError) as error:
        model.predict({"\x1b[2J": [1]})
    model.predict({"a\x1b[2J": [np.nan]})
    for text in (repr(model), str(error.value), *caplog.messages):
        assert "a\\x1b[2J" in text
        assert not {"\x1b", "\x9b"} & set(text)


def test_the_network_of_a_models_file_comes_with_a_warning(device, tmp_path):
    model = hfopt.Model({"a": KINDS, "y": EFFECTS}, backend=device)
    model.save(tmp_path / "model")
    with pytest.warns(UserWarning, match="use Model.load"):
        hfopt.Network.load(tmp_path / "model")
    model.network.save(tmp_path / "network")
    with warnings.catch_warnings(action="error"):
        hfopt.Network.load(tmp_path / "network")


def test_the_nulls_of_an_arrow_column_stay_missing(device):
    frame = pd.DataFrame({"x": np.arange(60.0), "y": pd.Categorical(["cat", None, "dog"] * 20)})
    model = hfopt.Model(frame, hidden=(), backend=device)
    assert model.evaluate(pa.Table.from_pandas(frame)) == model.evaluate(frame)

    codes = pa.table({"code": [2**60 + 1, None, 2**60 + 2] * 20, "y": [0.0, 5.0, 10.0] * 20})
    model = hfopt.Model(codes, categorical="code", hidden=(), backend=device)
    model.fit(codes, weight_decay=0)
    np.testing.assert_allclose(model.predict(codes)["y"][[0, 2]], [0, 10], atol=1e-2)


def test_an_empty_row_gets_no_boolean_answer(device, tmp_path):
    model = hfopt.Model({"x": EFFECTS, "z": EFFECTS**2, "y": KINDS == 0}, hidden=(), backend=device)
    (tmp_path / "rows.csv").write_text("x,z\n1,1\n,\n2,4\n")
    assert [type(answer) for answer in model.predict(tmp_path / "rows.csv")["y"]] == [bool, type(None), bool]


def test_an_estimator_can_tell_categories_apart_by_their_case(linear):
    letters, targets = pd.DataFrame({"letter": ["a", "A", "b"] * 20}), np.array([0.0, 10.0, 5.0] * 20)
    np.testing.assert_allclose(linear.set_params(verbatim=0).fit(letters, targets).predict(letters), targets, atol=0.1)


def test_a_pickled_model_keeps_its_encoding(device, tmp_path):
    path = tmp_path / "western.csv"
    path.write_text("größe,y\n" + "".join(f"{k},{2.5 * k}\n" for k in range(9)), encoding="cp1252")
    model = hfopt.Model(path, encoding="windows-1252", hidden=(), backend=device)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(path)["y"], model.predict(path)["y"])
