keys: keys
stream: tcp://0.0.0.0:5555
sensors:
  lobby:
  kitchen:
