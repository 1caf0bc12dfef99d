"""Prediction intervals, and the detection of inputs unlike the training data."""
