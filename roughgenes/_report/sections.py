"""The page's text and tables."""

import pandas as pd

from .. import get
from .._core.checks import listing
from .._gate.kind import KIND_NOTES
from .html import Html, joined, section, table, tag
from .study import Estimate, Study
from .words import counted, with_interval

_MOST_WRONG_SAMPLES = 50
_PANEL_COLUMNS = {
    "order": "Order",
    "gene": "Gene",
    "symbol": "Symbol",
    "direction": "Expression",
    "snr": "SNR",
    "distinctiveness": "Distinctiveness",
    "independence": "Independence",
    "dependency": "Dependency",
    "dependency_shuffled": "Shuffled",
}


def _warnings(study: Study) -> list[str]:
    found = [str(study.record["warning"])] if study.record["warning"] else []
    if (now := study.class_sizes.sum()) != (then := study.record["n_samples"]):
        found.append(f"The panel was chosen on {then:,} samples, but the object now has {now:,}. Select again.")
    if lost := [gene for gene in study.record["order"] if gene not in study.adata.var_names]:
        found.append(f"Panel genes {listing(lost)} are no longer in the object. Select again.")
    if study.estimate is None:
        found.append(f"There is no estimate of accuracy. {study.why_no_estimate}")
    elif not study.beats_chance:
        found.append("The accuracy is not clearly above chance: do not rely on this panel.")
    return found


def summary(study: Study) -> Html:
    headline = [f"{counted(study.n_genes, 'gene')} chosen from {study.adata.n_vars:,}."]
    if study.estimate is not None:
        own, baseline = study.estimate.rows.to_dict("records")
        headline += [
            " Cross-validated balanced accuracy of this way of choosing: ",
            tag("strong", with_interval(own, "balanced_accuracy", "95% interval ")),
            f". With the top {counted(baseline['n_genes'], 'gene')} by SNR: {baseline['balanced_accuracy']:.2f}. "
            f"Chance: {study.chance:.2f}.",
        ]
    alerts = [tag("p", text, class_="warning", role="alert") for text in _warnings(study)]
    return joined([*alerts, tag("p", *headline, class_="headline")])


def data(study: Study) -> Html:
    settings, n_samples = study.settings, study.class_sizes.sum()
    sentences = [
        f"The matrix has {study.adata.n_obs:,} samples and {counted(study.adata.n_vars, 'gene')}, "
        f"{study.n_eligible:,} of them eligible (not constant, masked or nearly without counts).",
        f"The values were taken for {KIND_NOTES[study.record['kind']].replace('`', '')}.",
    ]
    if left_out := study.adata.n_obs - n_samples:
        sentences.append(f"Left out, with no label or another class: {counted(left_out, 'sample')}.")
    if "subject" in settings:
        sentences.append(f"The samples come from {study.n_subjects:,} subjects (column “{settings['subject']}”).")
    classes = pd.DataFrame({"Class": study.class_sizes.index, "Samples": study.class_sizes.to_numpy()})
    return section("Data", tag("p", " ".join(sentences)), table(classes))


def panel(study: Study) -> Html:
    stop = tag("p", f"Why the search ended: {study.record['stop_reason']}.")
    if not study.n_genes:
        return section("Panel", tag("p", "No gene was chosen."), stop)
    genes = get.panel(study.adata, key=study.key).reset_index()
    genes["direction"] = [
        f"lower in {lower}" if lower.count(", ") < higher.count(", ") else f"higher in {higher}"  # the shorter list
        for higher, lower in zip(genes["higher_in"], genes["lower_in"], strict=True)
    ]
    genes = genes.filter(list(_PANEL_COLUMNS))
    note = (
        "Dependency is the share of samples with no neighbour of another class, on the genes up to that row; "
        "beside it stands its value for shuffled labels. "
        "These numbers describe the samples that chose the genes: they are not estimates of accuracy."
    )
    return section("Panel", table(genes.rename(columns=_PANEL_COLUMNS)), tag("p", note, class_="note"), stop)


def _against_baseline(estimate: Estimate) -> str:
    gain = estimate.gain
    verdict = "better" if gain["difference_low"] > 0 else "worse" if gain["difference_high"] < 0 else None
    return f"The difference in balanced accuracy from the baseline is {with_interval(gain, 'difference')}: " + (
        f"the method did {verdict}." if verdict else "these samples do not tell the two apart."
    )


def accuracy(study: Study) -> Html:
    if (estimate := study.estimate) is None:
        return Html()
    rows = [
        {
            "Method": row["method"],
            "Mean genes": row["mean_genes"],
            "Balanced accuracy": with_interval(row, "balanced_accuracy"),
            "Accuracy": with_interval(row, "accuracy"),
            "AUC": with_interval(row, "auc"),
            "Stability": row["stability"],
        }
        for row in estimate.rows.to_dict("records")
    ]
    note = (
        f"The genes were chosen anew in each of {estimate.n_folds} folds, without its test samples. "
        "Brackets hold 95% intervals. Stability is 1 if every fold chooses the same genes, and about 0 at random."
    )
    if empty := estimate.rows["empty_folds"].iloc[0]:
        total = estimate.predictions["fold"].nunique()
        note += f" In {empty} of {total} folds no gene was chosen, and the largest class was predicted."
    tables = table(pd.DataFrame(rows)), tag("p", note, class_="note")
    return section("Accuracy", *tables, tag("p", _against_baseline(estimate)))


def errors(study: Study) -> Html:
    if study.estimate is None:
        return Html()
    heading, calls = "Misclassified samples", study.estimate.predictions
    if not study.estimate.rows["mean_genes"].iloc[0]:
        return section(heading, tag("p", "No fold chose a gene, so every sample was given the largest class."))
    if calls["correct"].all():
        return section(heading, tag("p", "Every sample was classified correctly whenever it was held out."))
    recall = calls.groupby("label")["correct"].mean().rename_axis("Class").reset_index(name="Share called right")
    wrong = calls[~calls["correct"]].groupby("row")
    samples = pd.DataFrame(
        {
            "Sample": wrong["sample"].first(),
            "Label": wrong["label"].first(),
            "Called": wrong["predicted"].agg(lambda called: ", ".join(sorted(set(called)))),
            f"Times wrong, of {study.estimate.n_repeats}": (times := wrong.size()),
        }
    ).loc[times.sort_values(ascending=False, kind="stable").index[:_MOST_WRONG_SAMPLES]]
    text = f"Wrong at least once when held out: {counted(len(times), 'sample')}."
    text += f" The first {len(samples)} are listed." * (len(samples) < len(times))
    text += " Check the label and the quality of those that are wrong every time." * study.beats_chance
    return section(heading, table(recall), tag("p", text), table(samples))
