"""Input past a stated limit is refused by name, within a memory cap that the input itself would burst."""

import io
import json
import resource
import struct
import sys
import zlib

import dpkt
import numpy as np
import pytest
import zstandard

from edge.recordings import FIRMWARE_CFG
from tests.ti_files import ROOM_CFG, packets_of, with_headers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")


def huge_npy():
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<u2", "fortran_order": False, "shape": (9, 10**5, 10**5, 128)}
    )
    return file.getvalue()


def npy_with_header(text):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def huge_packet(module, record):
    file = io.BytesIO()
    module.Writer(file)
    return file.getvalue() + record + bytes(100)


def mcap_chunk(claimed_bytes):
    """It unpacks to 1 GiB of zeros."""
    packer = zstandard.ZstdCompressor(1).compressobj(2**30)
    data = b"".join(packer.compress(bytes(2**24)) for _ in range(64)) + packer.flush()
    body = struct.pack("<QQQII4sQ", 0, 0, claimed_bytes, 0, 4, b"zstd", len(data)) + data
    return MCAP + struct.pack("<BQ", 6, len(body)) + body


def huge_png():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", 100_000, 100_000, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(bytes(10**6)))
        + chunk(b"IEND", b"")
    )


YAML_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 13)
)
PHOENIX = (
    b"[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 128\nnative_header_length= 0\n"
    b"NumberOfRows= 900000000\nNumberOfColumns= 900000000\n"
)
CONFIG = (FIRMWARE_CFG / "bgt60tr13c_room.json").read_text()
MCAP = b"\x89MCAP0\r\n"
INFO = ["info", "--profile", FIRMWARE_CFG / "iwr6843_room.cfg"]
HUGE = struct.pack("<I", 2**32 - 4)
PACKETS = with_headers(packets_of(b"\x01\x02" * 200_000))
SCAN = ["sar", "scan", "--out", "out"]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (600_000_000,) * 2)


@pytest.mark.parametrize(
    ("name", "content", "command", "cause"),
    [
        ("site.yaml", YAML_BOMB.encode(), ["serve", "-c"], "limit"),
        ("a.npy", huge_npy(), ["replay", "--profile", FIRMWARE_CFG / "bgt60tr13c_room.json"], "100000"),
        ("a.npy", b"\x93NUMPY\x02\x00" + HUGE + b"{", INFO, "no readable .npy header"),
        ("a.npy", npy_with_header(b"-" * 9000 + b"1"), INFO, "no readable .npy header"),
        ("a.npy", npy_with_header(b"1+" * 4500 + b"1"), INFO, "no readable .npy header"),
        ("a.pcap", huge_packet(dpkt.pcap, bytes(8) + HUGE * 2), INFO, "damaged"),
        ("a.pcapng", huge_packet(dpkt.pcapng, struct.pack("<I", 6) + HUGE), INFO, "damaged"),
        ("a.mcap", MCAP + struct.pack("<BQ", 6, 2**40), ["info"], "limit"),
        ("a.cfg", ROOM_CFG.replace(" 80 2000", " 8000000000 2e11").encode(), ["info"], "outside"),
        ("config.json", CONFIG.replace("128", "128000000").encode(), ["info"], "outside"),
        ("config.json", b'{"device_config": ' + b"[" * 500_000, ["info"], "JSON"),
        ("a.png", huge_png(), SCAN, "limit"),
        ("a.015", PHOENIX, SCAN, "limit"),
    ],
    ids=[
        *("yaml", "npy", "npy header", "npy nesting", "npy sum", "pcap", "pcapng"),
        *("mcap", "cfg", "profile", "nesting", "png", "phoenix"),
    ],
)
def test_a_bomb_is_refused(radaredge, tmp_path, name, content, command, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in radaredge(*command, name, fails=True, cwd=tmp_path, preexec_fn=cap_memory).stderr


@pytest.mark.parametrize("offset", [4, 1474], ids=["first packet", "later packet"])
def test_a_huge_packet_length_is_survived_in_little_memory(radaredge, tmp_path, offset):
    (tmp_path / "a.bin").write_bytes(PACKETS[:offset] + HUGE + PACKETS[offset + 4 :])
    (tmp_path / "clean.bin").write_bytes(PACKETS)
    damaged, clean = (
        json.loads(radaredge(*INFO, name, "--json", cwd=tmp_path, preexec_fn=cap_memory).stdout)["frames"]
        for name in ("a.bin", "clean.bin")
    )
    assert damaged == clean > 0


@pytest.mark.parametrize(("claimed_bytes", "cause"), [(2**30, "over the limit"), (100, "does not unpack")])
def test_a_compressed_mcap_bomb_is_refused(radaredge, tmp_path, claimed_bytes, cause):
    (tmp_path / "a.mcap").write_bytes(mcap_chunk(claimed_bytes))
    assert cause in radaredge("info", tmp_path / "a.mcap", fails=True, preexec_fn=cap_memory).stderr
