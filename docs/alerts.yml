# Example Prometheus alert rules for the /metrics of `stream-logreg serve`. docs/monitoring.md says what each metric means.
groups:
  - name: stream-logreg
    rules:
      - alert: ModelUnderAlarm
        expr: stream_logreg_state{state="alarm"} == 1
        labels: {severity: page}
        annotations:
          summary: Predictions keep to an earlier model. `stream-logreg status` says why, and what to do.
      - alert: LearnerStopped
        expr: stream_logreg_state{state="stopped"} == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The learner is not running. `stream-logreg status` says why.
      - alert: BrokerAway
        expr: stream_logreg_state{state="broker away"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The learner can't reach its broker.
      - alert: ServerDown
        expr: up{job="stream-logreg"} == 0 or absent(up{job="stream-logreg"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The server does not answer, so no other rule here can fire.
      - alert: NothingLearned
        expr: increase(stream_logreg_records_total[1h]) == 0 unless ignoring(state) stream_logreg_state{state="finished"} == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: No record has been learned and saved for an hour.
      - alert: FallingBehind
        expr: stream_logreg_lag_records > 100000 and deriv(stream_logreg_lag_records[15m]) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The learner is far behind, and losing ground.
      - alert: ManyRejects
        expr: rate(stream_logreg_rejects_total[15m]) > 0.05 * rate(stream_logreg_records_total[15m])
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Over one record in twenty is rejected. The latest are in FILE.rejects.jsonl.
      - alert: WorseThanTheBaseRate
        expr: stream_logreg_log_loss{window="recent"} > stream_logreg_base_log_loss{window="recent"}
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The model is worse than always guessing the base rate.
      - alert: LabelsMissTheWait
        expr: >-
          rate(stream_logreg_join_total{outcome="late"}[1h])
          > ignoring(outcome) 0.1 * rate(stream_logreg_join_total{outcome="matched"}[1h])
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Many labels come after --wait, so their events are learned as negatives.
