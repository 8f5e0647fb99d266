"""Cross-validation: folds, held-out predictions, comparison and tuning."""
