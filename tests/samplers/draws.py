"""Small tables, and a test of whether counts fit their probabilities."""

import numpy as np

from tests.support import write_file

ITEM_HEADER = "id:int64\tweight:float\tfeature:string\n"
EDGE_HEADER = "user:int64\titem:int64\tweight:float\n"


def write_table(path, header, rows):
    return write_file(path, header + "".join("\t".join(map(str, row)) + "\n" for row in rows))


def fits(values, weights):
    """Whether the chi-squared statistic lies within five standard deviations of its mean."""
    counts, weights = np.bincount(values, minlength=len(weights)), np.array(weights, float)
    if len(counts) > len(weights) or counts[weights == 0].any():
        return False
    expected = weights[weights > 0] / weights.sum() * len(values)
    freedom = len(expected) - 1
    return ((counts[weights > 0] - expected) ** 2 / expected).sum() <= freedom + 5 * np.sqrt(2 * freedom)
