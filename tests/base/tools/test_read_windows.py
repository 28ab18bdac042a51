from hypothesis import given, settings
from hypothesis import strategies as st

from gsv.base.tools import read
from gsv.protocol import fs

LENGTHS = st.sampled_from([0, 1, 7, 2**15 - 1, 2**16 - 1, 2**16, 2**16 + 1])


@settings(derandomize=True, deadline=None)
@given(st.lists(LENGTHS, min_size=1, max_size=8), st.integers(0, 8))
def test_a_window_holds_the_right_lines_wherever_the_blocks_end(lengths, offset):
    lines = [chr(ord("a") + at) * length for at, length in enumerate(lengths)]
    result = read._lines("f", "".join(f"{line}\n" for line in lines).encode(), fs.Read("f", offset))
    shown = [line.partition("\t")[2] for line in result.content.split("\n")[: result.lines]]
    assert shown == [line[: read.MAX_CHARS] for line in lines[offset : offset + result.lines]]
    assert bool(shown) == (offset < len(lines))
    assert result.truncated or offset + len(shown) >= len(lines)
