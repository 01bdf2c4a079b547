"""Timings beside the peers, taken in one run so that their ratios hold on other machines."""
