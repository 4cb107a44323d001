"""Files as phones, browsers and editors save them, made with PyAV."""

import io
import struct
from fractions import Fraction

import av
import numpy as np


def sweep(seconds, rate):
    """No stretch of it is like another, so a segment from the wrong place shows."""
    time = np.arange(round(seconds * rate)) / rate
    return 0.5 * np.sin(2 * np.pi * (200 + 50 * time) * time)


def encode(signal, rate, container, codec, *, video=None, layout="mono", tracks=1, retime=None, **options):
    """The bytes of a file. `retime` maps the seconds at which a packet belongs to those of its timestamp."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        pictures = output.add_stream(video, 25, width=32, height=32) if video else None
        streams = [output.add_stream(codec, rate, layout=layout) for _ in range(tracks)]
        for stream in streams:
            stream.bit_rate = 96000
            stream.codec_context.options = {"strict": "experimental"}
        output.start_encoding()
        packets = _film(pictures, len(signal) / rate) if video else []
        for stream in streams:
            samples = np.repeat(signal.astype(np.float32), stream.channels)[None]
            for start in range(0, len(signal), 960):
                block = samples[:, start * stream.channels :][:, : 960 * stream.channels]
                frame = av.AudioFrame.from_ndarray(block, "flt", layout)
                frame.sample_rate, frame.pts, frame.time_base = rate, start, Fraction(1, rate)
                packets += stream.encode(frame)
            packets += stream.encode(None)
        for packet in sorted(packets, key=lambda packet: packet.dts * packet.time_base):
            if retime and packet.stream.type == "audio":
                packet.pts = packet.dts = round(retime(packet.pts * packet.time_base) / packet.time_base)
            output.mux(packet)
    return file.getvalue()


def _film(stream, seconds):
    packets = []
    for number in range(round(seconds * 25)):
        picture = av.VideoFrame.from_ndarray(np.full((48, 32), number % 256, np.uint8), "yuv420p")
        picture.pts = number
        packets += stream.encode(picture)
    return packets + stream.encode(None)


def as_a_browser_saves_it(signal, rate=48000):
    """WebM with no duration, no cues and no sizes of its clusters, and with timestamps from a wavering clock."""
    content = encode(signal, rate, "webm", "libopus", live="1", retime=lambda t: t + 0.004 * np.sin(9 * float(t)) ** 2)
    first, *clusters = content.split(b"\x1f\x43\xb6\x75")
    unsized = (cluster[9 - cluster[0].bit_length() :] for cluster in clusters)
    return b"\x1f\x43\xb6\x75\x01\xff\xff\xff\xff\xff\xff\xff".join([first, *unsized])


def amr(seconds):
    """FFmpeg has no encoder for it. Frames of 20 ms whose last bits, the pulses, are random decode to a soft noise."""
    random = np.random.default_rng(0)
    return b"#!AMR\n" + b"".join(b"\x3c" + bytes(15) + random.bytes(16) for _ in range(50 * seconds))


def aac_in_caf(signal, rate):
    """As an iPhone records it, with the priming and padding in the packet table. FFmpeg cannot write it."""
    with av.open(io.BytesIO(encode(signal, rate, "mp4", "aac"))) as source:
        config = source.streams.audio[0].codec_context.extradata
        packets = [bytes(packet) for packet in source.demux() if packet.size]
    sizes = b"".join(bytes([0x80 | len(packet) >> 7, len(packet) & 0x7F]) for packet in packets)
    decoder = b"\x40\x15" + bytes(11) + _descriptor(5, config)
    chunks = {
        b"desc": struct.pack(">d4s5I", rate, b"aac ", 0, 0, 1024, 1, 0),
        b"kuki": _descriptor(3, bytes(3) + _descriptor(4, decoder)),
        b"pakt": struct.pack(">2q2i", len(packets), len(signal), 1024, 1024 * (len(packets) - 1) - len(signal)) + sizes,
        b"data": bytes(4) + b"".join(packets),
    }
    return b"caff\0\1\0\0" + b"".join(name + len(body).to_bytes(8) + body for name, body in chunks.items())


def _descriptor(tag, body):
    return bytes([tag, 0x80, 0x80, 0x80, len(body)]) + body


def with_edits(content, rate, edits):
    """An M4A from `encode`, which plays only these (start, seconds), as after cuts in an editor that copies packets."""
    at = content.rindex(b"elst") - 4
    old_size = int.from_bytes(content[at : at + 4])
    ticks = int.from_bytes(content[content.rindex(b"mvhd") + 16 :][:4])
    entries = [struct.pack(">3I", round(s * ticks), 1024 + round(start * rate), 1 << 16) for start, s in edits]
    box = struct.pack(">I4s2I", 16 + 12 * len(edits), b"elst", 0, len(edits)) + b"".join(entries)
    edited = bytearray(content[:at] + box + content[at + old_size :])
    for name in (b"moov", b"trak", b"edts"):
        size_at = content.rindex(name) - 4
        struct.pack_into(">I", edited, size_at, int.from_bytes(content[size_at:][:4]) + len(box) - old_size)
    return bytes(edited)
