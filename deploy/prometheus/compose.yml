global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: paidup
    static_configs:
      - targets: ["paidup:8787"]
    authorization:
      credentials_file: /keys/metrics.key
