"""Every public name has a docstring and an entry in the API reference."""

import ast
import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import argusjax
from argusjax import envs, quat, terrain, tune

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (argusjax, quat, terrain, envs, tune)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


def members(cls):
    """Yield the public methods and properties that the package defines, inherited ones included."""
    for base in cls.__mro__:
        if base.__module__.startswith("argusjax."):
            for name, member in vars(base).items():
                is_code = inspect.isroutine(member) or isinstance(
                    member, property | cached_property
                )
                if is_code and not name.startswith("_"):
                    yield name, getattr(base, name)


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_a_public_name_and_its_members_have_docstrings(name):
    value = PUBLIC[name]
    # The source is read because dataclasses and named tuples make up a `__doc__` if they have none.
    assert ast.get_docstring(ast.parse(inspect.getsource(value)).body[0])
    if inspect.isclass(value):
        assert [name for name, member in members(value) if not member.__doc__] == []


def test_the_reference_lists_each_public_name_once():
    pages = (Path(__file__).parent.parent / "docs/api").glob("*.md")
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    assert sorted(re.findall(r"^::: (\S+)", text, re.M)) == sorted(PUBLIC)
