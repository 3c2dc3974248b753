"""The documented Python entry to replay: `edge.service.replay`."""
