"""The classifiers that have a name."""

from typing import Any

from .._core.checks import check_choice
from .lda import ShrunkenLDA

CLASSIFIERS = ("lda", "knn", "svm", "naive_bayes", "tree")


def make_classifier(name: str, random_state: int | None = 0) -> Any:
    """The scikit-learn estimator behind a name. The entropy tree stands in for the publications' C4.5 and C5.0."""
    check_choice("classifier", name, CLASSIFIERS)
    if name == "lda":
        return ShrunkenLDA()
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    return {
        "knn": KNeighborsClassifier(3),
        "svm": SVC(kernel="linear"),
        "naive_bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(criterion="entropy", random_state=random_state),
    }[name]
