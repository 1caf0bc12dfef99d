"""The paper's networks, and the one trainer and predictor that serve them all."""
