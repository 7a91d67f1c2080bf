"""The page's text and tables."""

import pandas as pd

from .. import get
from .._data.kind import KIND_NOTES
from .findings import Estimate, Findings
from .html import Html, joined, section, table, tag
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


def _warnings(findings: Findings) -> list[str]:
    found = [str(findings.record["warning"])] if findings.record["warning"] else []
    if findings.estimate is None:
        found.append(f"There is no estimate of accuracy. {findings.why_no_estimate}")
        return found
    if findings.estimate.size_was_fixed:
        found.append(f"Most folds found no signal. The estimate is of folds that had to take {findings.n_genes} genes.")
    if not findings.beats_chance:
        found.append("The accuracy is not clearly above chance: do not rely on this panel.")
    return found


def summary(findings: Findings) -> Html:
    headline = [f"{counted(findings.n_genes, 'gene')} chosen from {findings.adata.n_vars:,}."]
    if findings.estimate is not None:
        own, baseline = findings.estimate.rows.to_dict("records")
        headline += [
            " Cross-validated balanced accuracy of this way of choosing: ",
            tag("strong", with_interval(own, "balanced_accuracy", "95% interval ")),
            f". With the top {counted(baseline['n_genes'], 'gene')} by SNR: {baseline['balanced_accuracy']:.2f}. "
            f"Chance: {findings.chance:.2f}.",
        ]
    alerts = [tag("p", text, class_="warning", role="alert") for text in _warnings(findings)]
    return joined([*alerts, tag("p", *headline, class_="headline")])


def data(findings: Findings) -> Html:
    settings, n_samples = findings.settings, findings.class_sizes.sum()
    sentences = [
        f"The matrix has {findings.adata.n_obs:,} samples and {counted(findings.adata.n_vars, 'gene')}, "
        f"{findings.n_eligible:,} of them eligible (not constant, masked or nearly without counts).",
        f"The values were taken for {KIND_NOTES[findings.record['kind']].replace('`', '')}.",
    ]
    if left_out := findings.adata.n_obs - n_samples:
        sentences.append(f"Left out, with no label or another class: {counted(left_out, 'sample')}.")
    if findings.n_subjects < n_samples:
        shown_by = f"column “{settings['subject']}”" if "subject" in settings else "repeated ids or identical values"
        sentences.append(f"The samples come from {findings.n_subjects:,} subjects ({shown_by}).")
    classes = pd.DataFrame({"Class": findings.class_sizes.index, "Samples": findings.class_sizes.to_numpy()})
    return section("Data", tag("p", " ".join(sentences)), table(classes))


def panel(findings: Findings) -> Html:
    stop = tag("p", f"Why the search ended: {findings.record['stop_reason']}.")
    if not findings.n_genes:
        return section("Panel", tag("p", "No gene was chosen."), stop)
    genes = get.panel(findings.adata, key=findings.key).reset_index()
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


def accuracy(findings: Findings) -> Html:
    if (estimate := findings.estimate) is None:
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
        note += f" In {empty} of {total} folds no gene was chosen, which counts as chance."
    tables = table(pd.DataFrame(rows)), tag("p", note, class_="note")
    return section("Accuracy", *tables, tag("p", _against_baseline(estimate)))


def errors(findings: Findings) -> Html:
    if findings.estimate is None:
        return Html()
    heading, calls = "Misclassified samples", findings.estimate.predictions.dropna(subset="predicted")
    if not findings.estimate.rows["mean_genes"].iloc[0]:
        return section(heading, tag("p", "No fold chose a gene, so no sample was classified."))
    if calls["correct"].all():
        return section(heading, tag("p", "Every sample was classified correctly whenever it was held out."))
    recall = calls.groupby("label")["correct"].mean().rename_axis("Class").reset_index(name="Share called right")
    wrong = calls[~calls["correct"].astype(bool)].groupby("row")
    samples = pd.DataFrame(
        {
            "Sample": wrong["sample"].first(),
            "Label": wrong["label"].first(),
            "Called": wrong["predicted"].agg(lambda called: ", ".join(sorted(set(called)))),
            f"Times wrong, of {findings.estimate.n_repeats}": (times := wrong.size()),
        }
    ).loc[times.sort_values(ascending=False, kind="stable").index[:_MOST_WRONG_SAMPLES]]
    text = f"Wrong at least once when held out: {counted(len(times), 'sample')}."
    text += f" The first {len(samples)} are listed." * (len(samples) < len(times))
    text += " Check the label and the quality of those that are wrong every time." * findings.beats_chance
    return section(heading, table(recall), tag("p", text), table(samples))
