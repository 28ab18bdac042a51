import msgspec
from hypothesis import given
from hypothesis import strategies as st

from gsv.daemon import assembly  # noqa: F401 - it imports every kind of event
from gsv.daemon.cluster import payloads
from gsv.kernel.events import Announce, NodeLost
from gsv.protocol.signals import Output

texts = st.builds(lambda text, times: text * times, st.text(max_size=20), st.integers(1, 2000))
events = st.just(NodeLost("d")) | st.builds(lambda text: Announce(1000, Output("p", "r", "c", text, "")), texts)


@given(st.lists(st.tuples(st.sampled_from([payloads.EVERYONE, "b", "c"]), events), max_size=8))
def test_events_of_any_size_reach_their_nodes_whole_and_in_order(sent):
    packed = list(payloads.pack("a", sent))
    assert all(len(payload.encode()) < 8000 for _, payload in packed) and len(set(packed)) == len(packed)
    for node in "abc":
        unpacker, heard = payloads.Unpacker(node), (payloads.EVERYONE, node)
        whole = filter(None, (unpacker.add(payload) for channel, payload in packed if channel in heard))
        expected = [event for channel, event in sent if channel in heard and node != "a"]
        assert [event for _, batch in whole for event in batch] == expected


def test_every_kind_of_shared_event_has_a_name_of_its_own_and_can_be_decoded():
    kinds = list(payloads.shared_kinds())
    assert len({kind.__name__ for kind in kinds}) == len(kinds) > 10
    assert all(msgspec.msgpack.Decoder(kind) for kind in kinds if kind is not Announce)
