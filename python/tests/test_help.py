"""What help() shows for every public name."""

import dataclasses
import doctest
import inspect
import pydoc
import re
import typing

import pytest

import hfopt
import hfopt.torch


def public_objects():
    """The modules, their classes and functions, and the methods and properties that those classes define."""
    for module in (hfopt, hfopt.torch):
        yield module.__name__, module
        for name in module.__all__:
            if name == "__version__":
                continue
            public = getattr(module, name)
            yield name, public
            for member in vars(public) if inspect.isclass(public) else ():
                value = getattr(public, member, None)
                is_own = getattr(value, "__module__", "").startswith("hfopt") and inspect.isroutine(value)
                # scikit-learn adds set_score_request and its like to each estimator.
                if (is_own or isinstance(value, property)) and not re.fullmatch(r"_.*|set_\w+_request", member):
                    yield f"{name}.{member}", value


PUBLIC = dict(public_objects())
OPTIONS = [name for name, public in PUBLIC.items() if typing.is_typeddict(public)]
CALLABLES = [
    name
    for name, public in PUBLIC.items()
    if callable(public)
    and name not in [*OPTIONS, "StepOutputs"]  # Its constructor is PyTorch's.
    and not (inspect.isclass(public) and issubclass(public, Exception))
]


def section(public, title):
    """The entries of one section of a docstring, as pairs of a name and a type. Each must have a description."""
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", inspect.getdoc(public), re.DOTALL | re.MULTILINE)
    return re.findall(r"^([^\s:][^:\n]*?)(?: : (.+))?\n    \S", found[1], re.MULTILINE) if found else []


def test_the_list_of_public_objects_reaches_every_kind():
    assert {"train", "from_module", "Model.load", "Network.parameters", "HFClassifier.predict_proba"} <= PUBLIC.keys()
    assert "TrainOptions" in OPTIONS


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_begins_with_a_summary_line(name):
    summary, *rest = PUBLIC[name].__doc__.splitlines()
    assert summary[0].isupper() and summary.endswith(".")
    assert not rest or not rest[0]


@pytest.mark.parametrize("name", CALLABLES)
def test_help_shows_short_signatures(name):
    text = pydoc.plaintext.document(PUBLIC[name])
    signature = str(inspect.signature(PUBLIC[name]))
    assert ": " not in signature and "->" not in signature
    assert len(signature) <= max(250, 15 * len(inspect.signature(PUBLIC[name]).parameters))
    assert signature in text
    assert not re.search(r"Literal\[|_SupportsArray", re.sub(r"__annotations__ = .*", "", text))


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_documented_with_its_type_and_default(name):
    public = PUBLIC[name]
    parameters = [each for each in inspect.signature(public).parameters.values() if each.name != "self"]
    entries = section(public, "Parameters")
    if dataclasses.is_dataclass(public) and not entries:
        entries = section(public, "Attributes")
    assert [label.lstrip("*") for label, _ in entries] == [parameter.name for parameter in parameters]
    for (_, kind), parameter in zip(entries, parameters, strict=True):
        assert kind or parameter.kind is parameter.VAR_KEYWORD
        stated = kind.partition(", default=")[2]
        if parameter.default is parameter.empty:
            assert not stated
        elif repr(parameter.default) != "<factory>":
            assert eval(stated) == parameter.default


@pytest.mark.parametrize("name", [name for name in CALLABLES if inspect.isroutine(PUBLIC[name])])
def test_every_result_is_documented(name):
    returns = typing.get_type_hints(PUBLIC[name])["return"] is not type(None)
    assert bool(section(PUBLIC[name], "Returns")) == returns


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_is_documented_with_its_type_and_default(name):
    entries = dict(section(PUBLIC[name], "Parameters"))
    assert list(entries) == list(PUBLIC[name].__annotations__)
    assert all(", default=" in kind for kind in entries.values())


def stated_defaults(options):
    return {name: eval(kind.partition(", default=")[2]) for name, kind in section(options, "Parameters")}


@pytest.mark.parametrize("method", ["hf", "classic", "sgd"])
def test_the_stated_defaults_of_the_options_change_nothing(method, device, wave):
    def trained(initialization, options):
        net = hfopt.Network(hfopt.rnn([2, 4, 1]), backend=device, initialization=initialization)
        data = hfopt.sequences([wave], window=10)
        hfopt.train(net, data, validation=data, **options | {"method": method, "max_updates": 3})
        return net.parameters.tolist()

    stated = stated_defaults(hfopt.TrainOptions) | {
        "damping": stated_defaults(hfopt.DampingOptions),
        "cg": stated_defaults(hfopt.CgOptions),
        "first_order": stated_defaults(hfopt.FirstOrderOptions),
    }
    assert trained(stated_defaults(hfopt.Initialization), stated) == trained(None, {})


@pytest.mark.parametrize("name", [name for name, public in PUBLIC.items() if ">>>" in (public.__doc__ or "")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0
