"""The selection methods, each named once. Nothing heavy is imported here: the command line's help reads it too."""

from typing import NamedTuple


class Entry(NamedTuple):
    selector: str  # the name of its class in `roughgenes.selectors`
    summary: str


METHODS = {
    "panel": Entry("PanelSelector", "each gene adds most to those before it (the default)"),
    "snrs": Entry("SNRS", "a band of signal-to-noise ratio, ReliefF, then a neighbourhood rough-set reduct"),
    "gsnrs": Entry("GSNRS", "a neighbourhood rough-set reduct by backward removal"),
    "nrs": Entry("NRS", "a neighbourhood rough-set reduct by forward search"),
    "trs": Entry("TRS", "the classical rough-set reduct of discretised genes"),
    "disind": Entry("DisInd", "distinctiveness x independence"),
    "snr": Entry("SNR", "the highest signal-to-noise ratios"),
    "relief": Entry("Relief", "the highest ReliefF weights"),
    "mrmr": Entry("MRMR", "minimum redundancy, maximum relevance"),
    "svm_rfe": Entry("SVMRFE", "recursive elimination by a linear SVM"),
    "lasso": Entry("Lasso", "the order of entry on the lasso path"),
    "arco": Entry("ARCO", "AUC minus rank correlation with the chosen genes"),
    "weight": Entry("Weight", "the heaviest gene of each K-means cluster in a linear SVM"),
}
