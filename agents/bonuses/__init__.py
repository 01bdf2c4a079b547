"""Exploration bonuses: small torch classes that pay one number for each step of a rollout."""
