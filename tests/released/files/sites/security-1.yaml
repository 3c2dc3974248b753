keys: keys
stream: tcp://0.0.0.0:5555
http: {host: 0.0.0.0}
