"""Spectral, temporal, edge and covariate features of a field's pixels."""
