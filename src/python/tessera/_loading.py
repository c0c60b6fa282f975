"""The command's files as Python's objects."""

import os
from typing import Any, Unpack

from . import _core, art, memories, mlp, trees, tsetlin
from . import options as declarations
from ._calls import run
from ._estimators import Classifier, Regressor
from ._kinds import Input, Path
from ._messages import declared
from ._stored import Stored, Trained
from .errors import InputError
from .options import ReportOptions
from .proofs import Paving

# By the command that made the file; then for classes, and for a number.
_CLASSES: dict[str, tuple[type[Trained], ...]] = {
    kinds[0]._command: kinds
    for kinds in (
        (tsetlin.TsetlinClassifier, tsetlin.TsetlinRegressor),
        (trees.TreeClassifier, trees.TreeRegressor),
        (trees.ForestClassifier, trees.ForestRegressor),
        (trees.BoostClassifier, trees.BoostRegressor),
        (mlp.MLPClassifier, mlp.MLPRegressor),
        (art.FuzzyART,),
        (art.FuzzyARTMAP,),
        (memories.CliqueMemory,),
        (memories.HopfieldMemory,),
    )
}


def _plain_classes(command: str, summary: str) -> tuple[type[Trained], ...]:
    """Makes a learner's estimators, such as NameClassifier, from its options alone."""
    name = command.removeprefix("train ").title()
    members = {"_command": command, "__doc__": summary, "__module__": "tessera"}
    options = {Classifier: f"{name}ClassifierOptions", Regressor: f"{name}Options"}
    return tuple(
        type(name + base.__name__, (base, getattr(declarations, options[base])), dict(members))
        for base in ([Classifier, Regressor] if "task" in declared(command) else [Classifier])
    )


# A learner needs a module of its own only for what goes beyond `fit` and `predict`.
PLAIN = {
    command: _plain_classes(command, summary)
    for command, summary in _core.learners().items()
    if command not in _CLASSES
}
_CLASSES |= PLAIN


def load(path: Path) -> Any:
    """Opens a model, a memory or a paving, whether Python or the command wrote it.

    A paving's boxes stay in the file until they are asked for.
    """
    result = run("info", path)
    file = _core.File(os.path.abspath(path))
    if result.get("kind") == "paving":
        return Paving(result, file)
    if result.get("kind") == "checkpoint" or "job" not in result:
        raise InputError(
            f"{os.fspath(path)} is of the kind '{result.get('kind', 'table')}', and not one of "
            "Tessera's models, memories or pavings; invert, compare, validity, shap_values and run "
            "take its path"
        )
    kinds = _CLASSES[result["job"]["command"]]
    file = file.held(os.path.basename(path))
    is_regression = len(kinds) > 1 and "classes" not in kinds[0]._columns_of(file, "target")
    return kinds[is_regression]._opened(result, file)


def save(stored: Stored, path: Path) -> None:
    """Writes a model, a memory or a paving as the command's file."""
    stored.save(path)


def report(subject: Input, path: Path, **options: Unpack[ReportOptions]) -> None:
    """Writes an HTML page about a model, a memory, a paving or a scaling study's folder."""
    run("report", subject, output=path, **options)
