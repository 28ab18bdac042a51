"""What is known of words before any text is seen. All of it is folded."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These only hold a sentence together: in English, German, French, Spanish, Portuguese, Italian, Dutch and Russian.
STOP_WORDS = _set("""
    a about above after again all also am an and any are aren as at be because been before being below between both but
    by can could couldn d did didn do does doesn doing don down during each ever few for from had hadn has hasn have
    haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m many me might
    more most much must my myself no nor not of off on once only or other our ours ourselves out over own re s same
    shall she should shouldn so some such t than that the their theirs them themselves then there these they this those
    through to too under until up us ve very was wasn we were weren what when where which while who whom whose why will
    with would wouldn you your yours yourself
    aber auf das dem der des du ein eine einen es fur ich ist mein meine meiner mir nicht sie sind und von wann welche
    wer wie wir wo zu zum zur au aux avec ce dans de elle en est et il j je l la le les ma mes mon ne nous ou pas pour
    qu quand que quel quelle qui sur un une vous como cual cuando del donde el las lo los mi mis para por se su una y
    da em meu minha na nao onde os qual quando um uma che di mia mio sono een het ik mijn niet waar wat
    в где и как когда мне мои моя мы на не по с у что это я
""")  # noqa: RUF001

# These are German's too, but some are English words with a meaning. They count beside one that shows the language.
GERMAN_STOP_WORDS = _set("""
    als auch bei bin bis bitte da dass den denn dich die dir doch einem einer gibt habe haben hat im kann man meinem
    meinen mich mit muss nach noch oder schon soll uber uns unser unsere viel vom war warum welcher welches wem wen wird
""")
SHOWS_GERMAN = _set("auf das der ein eine einen ich ist meine mir nicht sind und wann welche wer wie wir wo zum zur")

# These say little about a subject, however rare they are in a small store.
COMMON_WORDS = _set("""
    able actually add ago already always another answer anyone anything around ask away back bad best better big bit
    bring call change check come continue day different done easy else end enough even every everything example explain
    fact far feel find fine first fix get give go gonna good got great happen hard help idea keep kind know last later
    least less let like likely little long look lot make matter may maybe mean mention need never new next nice nothing
    now often old one part people point pretty put question quick quite really recently remember remind right run said
    say second see seem short show simple since someone something soon sort sound start still stop stuff suggest take
    talk tell thing think three time today together told tomorrow tonight try two type use usually wait want way week
    well work write wrong year yesterday yet
""")

# People say these to be polite, or to agree.
COURTESIES = _set("""
    afternoon ah alright awesome bye cheers cool evening goodbye goodnight haha hello hey hi hmm lol morning night nope
    oh ok okay oops perfect please sorry sure thank thanks thx welcome wow yeah yep yes
""")

# A stemmer cannot tell that these belong together.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven, eat ate eaten,
    fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
    get got gotten, give gave given, go goes went gone, grow grew grown, hear heard, hide hid hidden, hold held,
    keep kept, know knew known, lead led, leave left, lend lent, lose lost, make made, man men, meet met, pay paid,
    ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot, sing sang sung, sit sat,
    sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam, take took taken,
    teach taught, tell told, think thought, throw threw thrown, tooth teeth, wake woke, wear wore worn, win won,
    woman women, write wrote written
"""
FORMS = {word: tuple(group.split()) for group in _IRREGULAR.split(",") for word in group.split()}
