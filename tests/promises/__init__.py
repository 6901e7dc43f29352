"""What earlier releases promised: what they stored opens whole, and programs written against them still work.

`first/` is about commit 9f54470 and `second/` about fe1ea5b. In each, `folders.tar.xz` and `surface.txt` were
recorded from that release, and must not follow the code. To record them again, unpack the commit somewhere
and run `python -m tests.promises.first.record THAT_FOLDER`, or the same with `second`.
"""
