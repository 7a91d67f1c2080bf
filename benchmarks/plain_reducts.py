"""The two reduct searches in vectorised NumPy, as one would first write them: the peers of `nrs` and `gsnrs`."""

import numpy as np


def _pairs_of_unlike_samples(y):
    return np.nonzero(np.triu(y[:, None] != y))


def _n_in_boundary(first, second, are_neighbours):
    return len(np.union1d(first[are_neighbours], second[are_neighbours]))


def backward(scaled, y, radius, worst_first):
    """Remove each gene in turn, unless that puts another sample in the boundary."""
    first, second = _pairs_of_unlike_samples(y)
    by_gene = np.ascontiguousarray(scaled.T)
    distances = sum((values[first] - values[second]) ** 2 for values in by_gene)
    unavoidable = _n_in_boundary(first, second, distances <= radius**2)
    reduct = []
    for gene in worst_first:
        shorter = distances - (by_gene[gene][first] - by_gene[gene][second]) ** 2
        if _n_in_boundary(first, second, shorter <= radius**2) > unavoidable:
            reduct.append(gene)
        else:
            distances = shorter
    return reduct


def forward(scaled, y, radius):
    """Add the gene that leaves the smallest boundary, and among equals the fewest pairs, while any gene helps."""
    first, second = _pairs_of_unlike_samples(y)
    by_gene = np.ascontiguousarray(scaled.T)
    distances = np.zeros(len(first))
    reduct = []

    def with_gene(gene):
        return distances + (by_gene[gene][first] - by_gene[gene][second]) ** 2

    def conflicts_with(gene):
        are_neighbours = with_gene(gene) <= radius**2
        return _n_in_boundary(first, second, are_neighbours), are_neighbours.sum()

    while len(first):
        gene = min(np.setdiff1d(range(len(by_gene)), reduct), key=conflicts_with)
        distances = with_gene(gene)
        are_neighbours = distances <= radius**2
        if are_neighbours.all():
            break
        reduct.append(gene)
        first, second, distances = (column[are_neighbours] for column in (first, second, distances))
    return reduct
