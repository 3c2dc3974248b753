"""Knows 0.1.0's `capture` by its headers, which have every optional field, in this order."""

import msgspec

from edge.radar import first_profiles
from edge.stream.messages import Buffer, Message, MessageError, RdiMessage

_FIELDS = (
    "type version sensor stream sequence live frame time_s utc_s sent_utc_s dsp_s profile range_bins "
    "macro_scale micro_scale micro_frames fault"
)
_read_fields = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode


def with_true_profile(message: Message, header: Buffer) -> Message:
    """`message` was decoded from `header`. Any other sender's is returned as it is."""
    if type(message) is not RdiMessage or " ".join(_read_fields(header)) != _FIELDS:
        return message
    try:
        return msgspec.structs.replace(message, profile=first_profiles.corrected(message.profile))
    except ValueError as error:
        raise MessageError("malformed", str(error)) from error
