"""Cross-validation on held-out fields, years or regions, its metrics and its report."""
