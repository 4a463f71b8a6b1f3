apiVersion: 1
providers:
  - name: paidup
    type: file
    options:
      path: /etc/grafana/dashboards
