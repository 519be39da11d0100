# Scrapes `ragvigil serve`. The rules expect the job to be called "ragvigil".
rule_files:
  - rules.yml

scrape_configs:
  - job_name: ragvigil
    scrape_interval: 1m
    static_configs:
      - targets: ["127.0.0.1:8470"]
    # With `dashboard.password` set:
    # basic_auth:
    #   username: prometheus
    #   password_file: /run/secrets/ragvigil-dashboard-password
