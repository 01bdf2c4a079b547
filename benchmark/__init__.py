"""The harness: suites, runs, stored results and leaderboards."""
