"""Every public name has a docstring that names its parameters, with an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

PACKAGES = ["svmqp", "svmqp.features", "svmqp.plot", "svmqp.testing", "svmqp.datasets"]
PUBLIC = {
    f"{package}.{name}": getattr(import_module(package), name)
    for package in PACKAGES
    for name in import_module(package).__all__
}
CALLABLES = [name for name, value in PUBLIC.items() if callable(value)]


def our_members(value):
    """The public methods and properties of a class, without those that a library gives it."""
    for base in getattr(value, "__mro__", ()):
        if base.__module__.startswith("svmqp"):
            for name in vars(base):
                member = getattr(value, name, None)
                home = getattr(getattr(member, "fget", member), "__module__", None) or ""
                if not name.startswith("_") and home.startswith("svmqp"):
                    yield name, member


def entries(docstring):
    """The names to the left of a colon, as in "degree, coef0 : float"."""
    lines = re.findall(r"^([\w*\\, ]+?) :(?: |$)", docstring, re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(lines)))


def parameters(value):
    has_own_signature = not inspect.isclass(value) or not issubclass(value, Exception)
    if has_own_signature or "__init__" in vars(value):
        return set(inspect.signature(value).parameters)
    return set()


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_has_an_entry(name):
    assert parameters(PUBLIC[name]) - entries(inspect.cleandoc(PUBLIC[name].__doc__)) == set()


@pytest.mark.parametrize("name", CALLABLES)
def test_each_method_and_property_is_described(name):
    listed = entries(inspect.cleandoc(PUBLIC[name].__doc__))
    unlisted = {key: member for key, member in our_members(PUBLIC[name]) if key not in listed}
    assert [key for key in unlisted if key.endswith("_")] == []  # these belong under Attributes
    assert [key for key, member in unlisted.items() if not inspect.getdoc(member)] == []


def test_a_constant_is_described_by_its_package():
    for package, _, name in (name.rpartition(".") for name in PUBLIC.keys() - CALLABLES):
        assert name in import_module(package).__doc__


@pytest.mark.slow
@pytest.mark.usefixtures("in_empty_folder", "offline", "drawing")
@pytest.mark.parametrize("name", CALLABLES)
def test_the_examples_print_what_they_say(name):
    value = PUBLIC[name]
    assert ">>> " in value.__doc__
    docstrings = {value.__doc__} | {member.__doc__ or "" for _, member in our_members(value)}
    for docstring in docstrings:
        example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)
        assert not doctest.DocTestRunner(verbose=False).run(example).failed
