"""Late labels: events wait for labels from another source. docs/late-labels.md states the rules."""
