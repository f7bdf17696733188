"""Aliases for streams."""

from quadrants._session.streams import Event, Stream, create_event, create_stream, stream_parallel

__all__ = ["Event", "Stream", "create_event", "create_stream", "stream_parallel"]
