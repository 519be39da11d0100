groups:
  # For those who page through Prometheus alone. Delete this group if ragvigil has a channel of its
  # own, or you will hear of each incident twice.
  - name: ragvigil-quality
    rules:
      - alert: RagvigilAnswersFlagged
        # ragvigil decides whether a rise is more than chance; this adds the present share.
        expr: >
          max by (job, instance) (
            ragvigil_flagged_ratio{segment=""}
            and on (job, instance, judge)
            ragvigil_alert_state{statistic="flagged", state="firing"} == 1
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            An alert on flagged answers is firing. In the latest 24 hours,
            {{ $value | humanizePercentage }} of all answers had an unsupported claim.
          description: The dashboard says since when, where, and what changed.

  # What ragvigil cannot report: its own death.
  - name: ragvigil
    rules:
      - alert: RagvigilUnreachable
        expr: up{job="ragvigil"} == 0 or absent(up{job="ragvigil"})
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: ragvigil does not answer, so nothing watches RAG quality.
          description: Check that `ragvigil serve` is running, and that it can read its output.

      - alert: RagvigilStalled
        expr: ragvigil_overdue_timestamp_seconds < time()
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: ragvigil has missed two scheduled runs, so nothing watches RAG quality.
          description: Read the errors under "Latest runs" on its dashboard, or its flow runs in Prefect.

      - alert: RagvigilNeverSucceeded
        expr: ragvigil_last_success_timestamp_seconds == 0
        # Longer than the wait for the first scheduled run, plus that run.
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: ragvigil is up, but no run has succeeded yet.
          description: Run `ragvigil run` with the same settings to see why.
