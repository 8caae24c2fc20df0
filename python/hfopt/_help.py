"""What help() needs beyond the docstrings in the other modules."""

import inspect
from typing import TypeVar

from . import _core

_Public = TypeVar("_Public")


def with_plain_signatures(public: _Public) -> _Public:
    """Makes help() show a function, or the methods of a class, without annotations.

    help() would spell out every type alias, and one ArrayLike fills several lines. The docstrings give the types in
    words instead. Type checkers and typing.get_type_hints still see the annotations.
    """
    members = vars(public).values() if isinstance(public, type) else [public]
    for member in members:
        function = member.__func__ if isinstance(member, classmethod) else member
        if inspect.isfunction(function):
            parameters = inspect.signature(function).parameters.values()
            plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
            vars(function)["__signature__"] = plain
    return public


_core.Error.__doc__ = "The base class of hfopt's own exceptions."
_core.InputError.__doc__ = "An argument, the data or a file cannot be used. This is also a ValueError."
_core.DeviceError.__doc__ = "The GPU is not available, or has failed. This is also a RuntimeError."
_core.CheckError.__doc__ = "The cross-check of a Backend found a wrong result. This is also a RuntimeError."
