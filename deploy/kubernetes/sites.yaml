# Which server counts which sensors: one site file for each pod. Changes to `sensors` need no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: radaredge-sites
data:
  radaredge-0.yaml: |
    sensors:
      lobby:
      meeting-room:
    stream: tcp://0.0.0.0:5555
    http: {host: 0.0.0.0}
    keys: /etc/radaredge/keys
    model: /var/lib/radaredge/models
    log: {folder: /var/lib/radaredge/log}
  radaredge-1.yaml: |
    sensors:
      canteen:
      office:
    stream: tcp://0.0.0.0:5555
    http: {host: 0.0.0.0}
    keys: /etc/radaredge/keys
    model: /var/lib/radaredge/models
    log: {folder: /var/lib/radaredge/log}
