"""A seeded, simulated farm whose true yield is known."""

from .scenario import Scenario
from .seasons import simulate_farm, true_yield

__all__ = ["Scenario", "simulate_farm", "true_yield"]
