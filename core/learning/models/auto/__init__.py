"""The default model: boosted trees and ridge regressions, stacked on inner folds."""
