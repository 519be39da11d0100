# `ragvigil serve` serves these deployments. To run them on a worker instead:
#
#   prefect work-pool create ragvigil --type process --base-job-template deployments/work-pool.json
#   prefect deploy --prefect-file deployments/prefect.yaml --all
#   prefect worker start --pool ragvigil
#
# The worker needs ragvigil installed, and its settings: RAGVIGIL_* variables, or RAGVIGIL_CONFIG.
name: ragvigil
pull: []

deployments:
  - name: scheduled
    description: Scores what arrived in the last `lookback_days`, and alerts.
    entrypoint: ragvigil.flows.monitoring.monitor
    parameters:
      scheduled: true
    schedules:
      - cron: "0 * * * *"
        timezone: UTC
    # A run catches up on all that is new, so one that would overlap it can be dropped.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: ragvigil

  - name: manual
    description: Scores everything in a source that has not been read, and alerts.
    entrypoint: ragvigil.flows.monitoring.monitor
    work_pool:
      name: ragvigil

  - name: backfill
    description: Scores the traces of a past period. Notifies nobody.
    entrypoint: ragvigil.flows.monitoring.backfill
    work_pool:
      name: ragvigil

  - name: rescore
    description: Scores stored traces with the present judge and metrics. Notifies nobody.
    entrypoint: ragvigil.flows.monitoring.rescore
    work_pool:
      name: ragvigil
