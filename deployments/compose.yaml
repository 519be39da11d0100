# A Prefect server, a worker, the dashboard and an S3 server. docs/deployment.md has the steps.
name: ragvigil

x-ragvigil: &ragvigil
  build: ..
  restart: unless-stopped
  environment: &environment
    PREFECT_API_URL: http://prefect:4200/api
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a key id for the S3 server}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret for the S3 server}
    RAGVIGIL_SOURCE: s3://traces/
    RAGVIGIL_OUTPUT: s3://quality/
    RAGVIGIL_ALERTS__WEBHOOK: ${ALERT_WEBHOOK:-}

services:
  prefect:
    <<: *ragvigil
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_HOME: /data
      # Kept in memory, a lease is lost in a reboot, and its run's concurrency slot is never freed.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
    volumes: [prefect:/data]
    ports: ["127.0.0.1:4200:4200"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 30

  worker:
    <<: *ragvigil
    command:
      - sh
      - -c
      - >-
        prefect work-pool create ragvigil --type process --overwrite
        --base-job-template /opt/ragvigil/work-pool.json &&
        prefect --no-prompt deploy --prefect-file /opt/ragvigil/prefect.yaml --all &&
        exec prefect worker start --pool ragvigil
    depends_on:
      prefect: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}

  dashboard:
    <<: *ragvigil
    command: ragvigil serve --no-schedule
    environment:
      <<: *environment
      RAGVIGIL_DASHBOARD__HOST: 0.0.0.0
      RAGVIGIL_DASHBOARD__PASSWORD: ${DASHBOARD_PASSWORD:?choose a password for the dashboard}
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      buckets: {condition: service_completed_successfully}

  buckets:
    <<: *ragvigil
    restart: on-failure
    command:
      - python
      - -c
      - |
        import s3fs
        s3 = s3fs.S3FileSystem()
        for bucket in ("traces", "quality"):
            s3.makedirs(bucket, exist_ok=True)
    depends_on: [s3]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -s3 -ip.bind=0.0.0.0 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=100
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY}
    volumes: [s3:/data]
    ports: ["127.0.0.1:8333:8333"]

volumes:
  prefect:
  s3:
