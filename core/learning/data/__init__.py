"""Loading seasons, sampling their pixels, and splitting them into folds."""
