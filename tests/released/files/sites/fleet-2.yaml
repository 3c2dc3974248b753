uplink:
  address: tcp://server.example:5555
  keys: site-keys
sensors:
  lobby:
    source: {type: infineon_sdk, config: firmware_cfg/bgt60tr13c_room.json}
