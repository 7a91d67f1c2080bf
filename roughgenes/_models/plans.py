"""The procedures that an evaluation compares: from what the user asks for, and as text that a result can store."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.checks import check_choice, check_count, listing
from .._data import Data
from ..selectors import METHODS, SNR, Selector, by_name
from .classifiers import CLASSIFIERS, EstimatorLearner, make_classifier
from .clinical import ClinicalLearner
from .elastic_net import ELASTIC_NET, ElasticNetLearner
from .linear import SAVED_CLASSIFIER, LinearLearner
from .procedure import ALL_GENES, Procedure
from .protocol import Learner

CLINICAL = "clinical"
_METHOD_NAMES = {kind: name for name, kind in METHODS.items()}


def _named(items: Any, make: Callable[[str], Any], needs: str, what: str) -> dict[str, Any]:
    """Estimators by name, from names, estimators, or a mapping of either."""
    if not isinstance(items, Mapping):
        pairs = {}
        for item in [items] if isinstance(items, str) or hasattr(items, "fit") else items:
            name = item if isinstance(item, str) else _METHOD_NAMES.get(type(item), type(item).__name__)
            if name in pairs:
                raise ValueError(f"Two {what} are called {name!r}. Pass a dict that gives each its own name.")
            pairs[name] = item
        items = pairs
    if odd := [name for name, item in items.items() if not isinstance(item, str) and not hasattr(item, needs)]:
        raise ValueError(f"{what} must be names or scikit-learn estimators with {needs}(); got {listing(odd)}.")
    if not items:
        raise ValueError(f"{what} is empty.")
    return {str(name): make(item) if isinstance(item, str) else item for name, item in items.items()}


def learners_for(classifiers: Any, saved: LinearLearner, random_state: int | None) -> dict[str, Learner]:
    def make(name: str) -> Learner:
        check_choice("classifier", name, [*CLASSIFIERS, ELASTIC_NET])
        own: dict[str, Learner] = {SAVED_CLASSIFIER: saved, ELASTIC_NET: ElasticNetLearner(random_state)}
        return own.get(name) or EstimatorLearner(make_classifier(name, random_state), name)

    named = _named(classifiers, make, "predict", "classifiers")
    return {name: EstimatorLearner(one) if hasattr(one, "predict") else one for name, one in named.items()}


def method_procedures(
    methods: Any,
    sizes: Sequence[int | None],
    params: Mapping[str, Any],
    learners: Mapping[str, Learner],
    random_state: int | None,
) -> list[Procedure]:
    def make(name: str) -> Any:
        check_choice("method", name, [*METHODS, ALL_GENES, ELASTIC_NET])
        if name == ELASTIC_NET:
            return ElasticNetLearner(random_state)
        return None if name == ALL_GENES else by_name(name, random_state=random_state)

    def planned(name: str, method: Any) -> Procedure:
        if isinstance(method, ElasticNetLearner):  # it chooses its genes and is its own classifier
            return Procedure.of(name, None, (None,), {ELASTIC_NET: method})
        return Procedure.of(name, method, tuple(sizes) or (None,), learners)

    for size in set(sizes) - {None}:
        check_count("n_genes", size)
    selectors = _named(methods, make, "get_support", "methods")
    known = {name: list(one.get_params()) if isinstance(one, Selector) else [] for name, one in selectors.items()}
    for parameter, value in params.items():
        check_choice("parameter of these methods:", parameter, sorted(set().union(*known.values())))
        selectors |= {
            name: replace(selectors[name], **{parameter: value}) for name in known if parameter in known[name]
        }
    return [planned(name, one) for name, one in selectors.items()]


def signature_procedures(signatures: Any, data: Data, learners: Mapping[str, Learner]) -> list[Procedure]:
    """A fixed list is a method that must include its genes, and has room for no other."""
    if signatures is None:
        return []
    procedures = []
    for name, genes in (signatures if isinstance(signatures, Mapping) else {"signature": signatures}).items():
        columns = data.expression.positions(genes, f"The signature {name!r}")
        if not len(columns):
            raise ValueError(f"The signature {name!r} is empty.")
        procedures.append(Procedure(str(name), SNR(include=columns.tolist()), (len(columns),), learners, [columns]))
    return procedures


def with_clinical(procedure: Procedure, saved: LinearLearner) -> Procedure:
    """Its genes are chosen given the clinical variables, and the model holds both."""
    return replace(procedure, learners={SAVED_CLASSIFIER: ClinicalLearner(saved)}, uses_clinical=True)


def beside_clinical(procedures: Sequence[Procedure], saved: LinearLearner) -> list[Procedure]:
    """The clinical model, each procedure as it is, and each but the elastic net together with the variables."""
    alone = with_clinical(Procedure(CLINICAL, SNR(), (None,), {}, [np.zeros(0, int)]), saved)
    joinable = [one for one in procedures if one.selector is not None or list(one.learners) != [ELASTIC_NET]]
    both = [replace(with_clinical(one, saved), name=f"{one.name} + {CLINICAL}") for one in joinable]
    return [alone, *procedures, *both]


def check_names(procedures: Sequence[Procedure]) -> None:
    names = [procedure.name for procedure in procedures]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two methods or signatures are called {listing(sorted(twice))}. Give each its own name.")


def to_text(procedures: Sequence[Procedure]) -> str | None:
    """None if one of them holds an estimator of the user's own."""
    plans = []
    for procedure in procedures:
        selector = procedure.selector
        classifiers = {name: learner.name for name, learner in procedure.learners.items()}
        if None in classifiers.values() or not (selector is None or type(selector) in _METHOD_NAMES):
            return None
        plan = {name: getattr(procedure, name) for name in ("name", "sizes", "fixed_panels", "uses_clinical")}
        if selector is not None:
            plan |= {"method": _METHOD_NAMES[type(selector)], "params": selector.get_params()}
        plans.append({**plan, "classifiers": classifiers})
    return json.dumps(
        plans, default=lambda value: np.asarray(sorted(value) if isinstance(value, set) else value).tolist()
    )


def from_text(text: str, saved: LinearLearner, random_state: int | None) -> list[Procedure]:
    procedures = []
    for plan in json.loads(text):
        selector = by_name(plan["method"], **plan["params"]) if "method" in plan else None
        fixed = plan["fixed_panels"] and [np.array(genes, int) for genes in plan["fixed_panels"]]
        learners = learners_for(plan["classifiers"], saved, random_state)
        procedure = Procedure(plan["name"], selector, tuple(plan["sizes"]), learners, fixed)
        procedures.append(with_clinical(procedure, saved) if plan["uses_clinical"] else procedure)
    return procedures
