import msgspec
from hypothesis import given
from hypothesis import strategies as st

from gsv.cluster import parcels
from gsv.daemon import assembly  # noqa: F401 - it imports every kind of event
from gsv.devices.trunk import FromDevice
from gsv.kernel.events import Announce, Missed
from gsv.protocol.signals import Output

texts = st.builds(lambda text, times: text * times, st.text(max_size=20), st.integers(1, 2000))
events = st.one_of(
    st.just(Missed()),
    st.builds(lambda text: Announce(1000, Output("p", "r", "c", text, "")), texts),
    st.builds(lambda node, text: FromDevice(node, "box", "c", text.encode()), st.sampled_from("xy"), texts),
)


@given(st.lists(events, max_size=6))
def test_events_of_any_size_arrive_whole_and_in_order(sent):
    payloads = [payload for _, payload in parcels.pack("node-a", sent)]
    assert all(len(payload.encode()) < 8000 for payload in payloads) and len(set(payloads)) == len(payloads)
    theirs, ours = parcels.Unpacker("node-b"), parcels.Unpacker("node-a")
    assert [event for _, whole in filter(None, map(theirs.add, payloads)) for event in whole] == sent
    assert not any(map(ours.add, payloads))


def test_every_kind_of_shared_event_has_a_name_of_its_own_and_can_be_decoded():
    kinds = list(parcels.shared_kinds())
    assert len({kind.__name__ for kind in kinds}) == len(kinds) > 10
    assert all(msgspec.json.Decoder(kind) for kind in kinds if kind is not Announce)
