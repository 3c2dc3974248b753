sensors:
  lobby:
    source: {type: simulator}
