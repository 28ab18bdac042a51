from gsv.protocol import transcripts

SWEEPING = {
    "proc.transcript.list": lambda v: transcripts.List(),
    "proc.transcript.read": lambda v: transcripts.Read(v.spans),
}
PEOPLES_BUSINESS = tuple(SWEEPING)


def furnish(v, me, model):
    v.spans = [span for each in v.person.call(transcripts.List()).transcripts for span in each.spans]
    assert v.secret in str(v.person.call(transcripts.Read(v.spans)))
