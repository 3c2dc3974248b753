mqtt:
  host: localhost
