apiVersion: 1
providers:
  - name: radaredge
    type: file
    options:
      path: /etc/grafana/dashboards
