"""The running session: its back end, its options, and the streams and timing of launches."""
