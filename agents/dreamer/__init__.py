"""DreamerV3, and the same agent with an AWAC actor behind a confidence gate."""
