"""TI configs and captures, built word by word from the format's description."""

import struct

import dpkt
import numpy as np

from edge.recordings import FIRMWARE_CFG

ROOM_CFG = (FIRMWARE_CFG / "iwr6843_room.cfg").read_text()


def write_cfg(path, *extra_lines, base=ROOM_CFG, **commands):
    """The room profile with some commands' arguments replaced, or left out for None."""
    lines = []
    for line in base.splitlines():
        name = line.partition(" ")[0]
        if name == "sensorStart":
            lines += extra_lines
        if name not in commands:
            lines.append(line)
        elif commands[name] is not None:
            lines.append(f"{name} {commands[name]}")
    path.write_text("\n".join(lines) + "\n")
    return path


def room_samples(profile, frames, seed=0):
    """Near walls and noise, as whole codes: (frame, antenna, chirp, sample). No two frames are alike."""
    rng = np.random.default_rng(seed)
    bins = rng.uniform(4, profile.samples / 5, 6)
    gains = 300 * np.exp(2j * np.pi * rng.random((profile.antennas, 1, len(bins))))
    walls = gains @ np.exp(2j * np.pi * np.outer(bins, np.arange(profile.samples)) / profile.samples)
    noise = rng.normal(0, 20, (frames, *profile.frame_shape, 2)).view(complex)[..., 0]
    if profile.complex_samples:
        return np.round(walls + noise).astype(np.complex64) + 0  # no negative zeros
    return np.round((walls + noise).real + 2048).astype(np.uint16)


def wire_bytes(samples, tx, q_first=True, group=2, interleaved=False):
    """`group` samples' first words, then their second words."""
    frames, antennas, chirps, size = samples.shape
    cube = samples.reshape(frames, tx, antennas // tx, chirps, size)
    stream = np.einsum("ftrcs->fctsr" if interleaved else "ftrcs->fctrs", cube).reshape(-1, group)
    parts = [stream.imag, stream.real] if q_first else [stream.real, stream.imag]
    return np.hstack(parts).astype("<i2").tobytes()


def packets_of(stream, size=1456):
    """(sequence, byte count, payload)"""
    return [(start // size + 1, start, stream[start : start + size]) for start in range(0, len(stream), size)]


def with_headers(packets):
    return b"".join(
        struct.pack("<II", sequence, len(payload)) + count.to_bytes(6, "little") + payload
        for sequence, count, payload in packets
    )


def write_pcap(path, packets, writer=dpkt.pcap.Writer):
    def ethernet(port, data):
        udp = dpkt.udp.UDP(sport=1024, dport=port, data=data, ulen=8 + len(data), sum=1)
        return bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=dpkt.ip.IP_PROTO_UDP, data=udp)))

    with path.open("wb") as file:
        pcap = writer(file)
        pcap.writepkt(ethernet(4096, bytes.fromhex("5aa505000000aaee")), 1.7e9)
        pcap.writepkt(bytes(dpkt.ethernet.Ethernet(type=0x806, data=dpkt.arp.ARP())), 1.7e9)
        for index, (sequence, count, payload) in enumerate(packets):
            header = struct.pack("<I", sequence) + count.to_bytes(6, "little")
            pcap.writepkt(ethernet(4098, header + payload), 1.7e9 + index * 1e-4)
    return path


def stacked(frames):
    return np.stack([frame.samples for frame in frames])
