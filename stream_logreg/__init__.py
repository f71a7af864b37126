"""Online logistic regression for Kafka topics and log files."""
