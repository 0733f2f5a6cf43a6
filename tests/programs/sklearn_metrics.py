"""Answers each JSON line of labels and predictions with scikit-learn's figures."""

import json
import sys

import numpy as np
from sklearn import metrics

for line in sys.stdin:
    labels, predicted = json.loads(line)
    figures = {
        "matrix": metrics.confusion_matrix(labels, predicted),
        "accuracy": metrics.accuracy_score(labels, predicted),
        "for_each_class": metrics.precision_recall_fscore_support(labels, predicted, zero_division=np.nan),
        "means": metrics.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)[:3],
    }
    print(json.dumps({name: np.asarray(value).tolist() for name, value in figures.items()}), flush=True)
