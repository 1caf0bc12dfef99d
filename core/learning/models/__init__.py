"""The estimators: `auto`, which stacks trees and ridge regressions, and the neural networks."""
