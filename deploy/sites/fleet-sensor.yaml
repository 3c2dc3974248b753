# A sensor that counts by itself, and sends the server only counts, health and requested clips.
# Command: run
sensors:
  lobby:
    source:
      type: infineon_serial
      config: firmware_cfg/bgt60tr13c_serial_room.json

uplink:
  address: tcp://radar.example.org:5555
  keys: keys  # server.key and sensors/lobby.secret, from the server

model: /var/lib/radaredge/models
log:
  folder: /var/lib/radaredge/log
  budget_mb: 500
