"""What the names of rows and columns say about their content."""

import re
from collections.abc import Callable

_LONGEST_NAME = 60


def _vocabulary(pattern: str) -> Callable[[str], bool]:
    """A test of whole names, blind to case; `_` stands for any punctuation or none."""
    compiled = re.compile(f"_(?:{pattern})_".replace("_", r"[\W_]*").replace("~", r"[\W_]+"), re.VERBOSE)
    return lambda name: len(name) <= _LONGEST_NAME and compiled.fullmatch(name.lower()) is not None


# `~` is punctuation that must be there: "probe id" is an id, the gene BID is not.
_GENE_ID = """id_ref | ((ncbi|ensembl|ens|entrez|external|hgnc|mgi|affy|illumina)_)?
    (genes?|probes?|probe_sets?|transcripts?|features?|entrez|ensembl|refseq|unigene|mirna|locus|symbols?|accession)
    (_(ids?|names?|symbols?|tag|number|accession(_number)?))?"""
_SAMPLE_ID = "(samples?|patient|subject|donor|individual|cell|array|run|file)(_(ids?|names?|number|no))? | barcode"
_ID = f"{_GENE_ID} | {_SAMPLE_ID} | ids? | .+~ids? | names? | index | row_names? | unnamed_0"
_DESCRIPTION = "(gene_)?(description|desc|title|definition|product)"
_LABEL = """labels? | class(es)?(_labels?)? | (sample_)?groups? | condition | diagnosis | phenotype | outcome
    | response | target | disease(_state|_status)? | subtype | cancer(_type)? | cell_type"""
_VAGUE_LABEL = "(sample_)?type | status | category | tissue | treatment | genotype"
_SUMMARY = """no_feature | (n~)?ambiguous | too_low_aqual | not_aligned | alignment_not_unique
    | n~(unmapped|multimapping|nofeature) | (grand_)?totals? | sum | mean | average | median"""
_ABOUT_SAMPLES = f"""{_LABEL} | {_VAGUE_LABEL} | {_SUMMARY} | age | sex | gender | batch | stage | grade
    | replicate | time(_point)? | size_factors? | lib(rary)?_size | patient | subject | donor | eweight"""
_ABOUT_GENES = f"""{_DESCRIPTION} | chr | chrom | chromosome(_name)? | seqnames? | strand | width | gweight
    | (gene_|chrom_|tx_)?(start|end|stop)(_position|_pos|_bp)? | position
    | (gene_|effective_|.+~)?length(_bp)?
    | (.+~)?gc_(content|percent) | transcript_count | (gene_)?biotype"""
_DETECTION = r"(abs_)?call(_\d+)? | (.+~)?detection(_p_val(ue)?)?(_\d+)? | .+~call"
_P_VALUE = "(adj_)?p_val(ue)?(_adj)? | p_adj(ust)? | fdr | q_val(ue)?"
_EFFECT = "(avg_)?log2?_(fc|fold_change) | fold_change | base_mean | ave_expr | log_cpm | lfc_se | stat"

is_gene_id = _vocabulary(_GENE_ID)
is_id = _vocabulary(_ID)
is_label = _vocabulary(_LABEL)
is_vague_label = _vocabulary(_VAGUE_LABEL)
is_about_samples = _vocabulary(_ABOUT_SAMPLES)
is_summary = _vocabulary(_SUMMARY)
is_detection = _vocabulary(_DETECTION)
is_measure = _vocabulary("tpm | fpkm | num_reads | est_counts | expected_count")
is_p_value = _vocabulary(_P_VALUE)
is_effect = _vocabulary(_EFFECT)
is_annotation = _vocabulary("|".join([_ID, _ABOUT_SAMPLES, _ABOUT_GENES, _DETECTION, _P_VALUE, _EFFECT]))
