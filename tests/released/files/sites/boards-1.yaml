sensors:
  lobby:
    source:
      type: dca1000
      config: firmware_cfg/iwr6843_room.cfg
      serial_number: "R2091049"
