"""Pictures and videos: from arrays to pixels, and from pixels to files.

An *image* is what programs hold: indexed `[x, y]`, with y upwards. *Rows* are what files hold: bytes, indexed
`[row, column, channel]` from the top.
"""
