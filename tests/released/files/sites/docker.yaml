# The simulated site of compose.yaml.
sensors:
  lobby:
    source: {type: simulator, seed: 1}
  meeting-room:
    source: {type: simulator, seed: 2}
  office:
    source: {type: simulator, seed: 3, people: 1}

http:
  host: 0.0.0.0
keys: keys

model: /var/lib/radaredge/models
log:
  folder: /var/lib/radaredge/log
  budget_mb: 200
