"""From the samples' products to those of their residuals and class means."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel


@kernel
def scatter_products(
    grams: np.ndarray, train: np.ndarray, labels: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each Gram matrix, three matrices of products.

    They are the training residuals' with one another; with the class means and then the test
    patterns; and the class means' with those. Residuals are weighted so that their scatter is the
    classes' mean covariance.
    """
    counts = np.bincount(labels)
    n = len(train)
    k = len(counts)
    weights = 1 / np.sqrt(counts[labels] * len(counts))
    scatter = np.empty((len(grams), n, n))
    residuals = np.empty((len(grams), k + len(test), n))
    means = np.zeros((len(grams), k + len(test), k))
    with_all = np.empty((k, grams.shape[1]))
    with_train = np.empty((k, n))
    mean_with_residual = np.empty((k, n))
    for b, gram in enumerate(grams):
        # Each class's mean times every row.
        with_all[:] = 0
        for i in range(n):
            total = with_all[labels[i]]
            row = gram[train[i]]
            share = 1 / counts[labels[i]]
            for j in range(len(gram)):
                total[j] += row[j] * share
        # From those, each mean times the other means, the tests and the residuals.
        for c in range(k):
            for i in range(n):
                with_train[c, i] = with_all[c, train[i]]
                means[b, c, labels[i]] += with_train[c, i] / counts[labels[i]]
            for t in range(len(test)):
                means[b, k + t, c] = with_all[c, test[t]]
            for i in range(n):
                mean_with_residual[c, i] = with_train[c, i] - means[b, c, labels[i]]
                residuals[b, c, i] = mean_with_residual[c, i] * weights[i]
        for i in range(n):
            row = gram[train[i]]
            of_class = mean_with_residual[labels[i]]
            for j in range(n):
                # (x - m)'(y - n) is x'y - x'n - m'(y - n).
                left = row[np.uint64(train[j])] - with_train[np.uint64(labels[j]), i] - of_class[j]
                scatter[b, i, j] = left * weights[i] * weights[j]
        for t in range(len(test)):
            for i in range(n):
                residuals[b, k + t, i] = (
                    gram[test[t], train[i]] - means[b, k + t, labels[i]]
                ) * weights[i]
    return scatter, residuals, means
