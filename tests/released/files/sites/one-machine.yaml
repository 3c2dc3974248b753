# One machine with its board. Nothing listens beyond loopback, so it needs no keys.
# Command: run
sensors:
  meeting-room:
    source:
      type: infineon_sdk
      config: firmware_cfg/bgt60tr13c_room.json

model: /var/lib/radaredge/models
log:
  folder: /var/lib/radaredge/log
