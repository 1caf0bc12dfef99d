"""The default model: boosted trees and ridge regressions, blended by inner validation."""
