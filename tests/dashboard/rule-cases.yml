rule_files: [../../deployments/monitoring/rules.yml]
tests:
  - name: a healthy monitor
    interval: 1m
    input_series:
      - {series: 'up{job="ragvigil"}', values: 1x420}
      - {series: ragvigil_last_success_timestamp_seconds, values: 1+60x420}
      - {series: ragvigil_overdue_timestamp_seconds, values: 10800+60x420}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[7h])", eval_time: 7h, exp_samples: []}

  - name: flagged answers rise, in all traffic and so in each tenant
    interval: 1m
    input_series:
      - {series: 'up{job="ragvigil"}', values: 1x20}
      - {series: 'ragvigil_flagged_ratio{segment=""}', values: 0.02x9 0.27x10}
      - {series: 'ragvigil_alert_state{statistic="flagged", state="firing"}', values: 0x9 1x10}
      - series: 'ragvigil_alert_state{statistic="flagged", state="firing", segment="tenant"}'
        values: 0x9 1x10
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS)
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RagvigilAnswersFlagged"}', value: 1}]

  - name: the share is that of the judge whose alert fires
    interval: 1m
    input_series:
      - {series: 'ragvigil_flagged_ratio{segment="", judge="usual"}', values: 0.27x10}
      - {series: 'ragvigil_flagged_ratio{segment="", judge="fallback"}', values: 1x10}
      - series: 'ragvigil_alert_state{statistic="flagged", state="firing", judge="usual"}'
        values: 1x10
    alert_rule_test:
      - alertname: RagvigilAnswersFlagged
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                An alert on flagged answers is firing. In the latest 24 hours,
                27% of all answers had an unsupported claim.
              description: The dashboard says since when, where, and what changed.

  - name: the server dies
    interval: 1m
    input_series:
      - {series: 'up{job="ragvigil"}', values: 1x10 0x20}
    promql_expr_test:
      - &unreachable
        expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="RagvigilUnreachable"}', value: 1}]

  - name: the target is gone
    interval: 1m
    promql_expr_test: [*unreachable]

  - name: the server lives, and the runs stop
    interval: 1m
    input_series:
      - {series: 'up{job="ragvigil"}', values: 1x200}
      - {series: ragvigil_overdue_timestamp_seconds, values: 10800x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 179m, exp_samples: []}
      - expr: *firing
        eval_time: 190m
        exp_samples: [{labels: '{alertname="RagvigilStalled"}', value: 1}]

  - name: no run ever succeeds
    interval: 1m
    input_series:
      - {series: 'up{job="ragvigil"}', values: 1x420}
      - {series: ragvigil_last_success_timestamp_seconds, values: 0x420}
    promql_expr_test:
      - expr: *firing
        eval_time: 7h
        exp_samples: [{labels: '{alertname="RagvigilNeverSucceeded"}', value: 1}]
