sensors:
  meeting-room:
    source:
      type: infineon_sdk
      config: firmware_cfg/bgt60tr13c_room.json
