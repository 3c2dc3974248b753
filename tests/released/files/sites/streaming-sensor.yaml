# A sensor that streams its range-Doppler images, for the server to count.
# Command: capture
sensors:
  meeting-room:
    source:
      type: dca1000
      config: firmware_cfg/iwr6843_room.cfg
    max_range_m: 8

stream: tcp://radar.example.org:5555
keys: keys  # server.key and sensors/meeting-room.secret, from the server
