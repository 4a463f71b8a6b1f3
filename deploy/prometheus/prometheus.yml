global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: paidup
    static_configs:
      - targets: ["127.0.0.1:8787"]
    # A server with keys needs an operator's:
    # authorization:
    #   credentials_file: /run/secrets/paidup-metrics-key
