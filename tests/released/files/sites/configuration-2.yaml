model: models
sensors:
  meeting room:
    source: {type: recording, path: recordings/monday.mcap, loop: true}
    max_range_m: 7
    excluded_ranges_m: [[4.5, 6]]
  lobby:
