"""Whether a passage clearly bears on a message. A rank cannot say: some passage is always the best."""

import re

from gsv.base.search.query import Query
from gsv.base.search.ranking import Hit
from gsv.base.search.vocabulary import COURTESIES
from gsv.base.search.words import folded

_MESSAGE_CHARS, _MOST_TERMS = 1000, 12
_MY = r"my|our|mein\w*|unser\w*|mon|ma|mes|mis?|meu|minha|mi[ao]|mijn|мо[ияею]\w?"
_FIRST_PERSON = re.compile(rf"\b(?:{_MY}|i|mine|we|ich|je|ik|я)\b|[我私僕]|내 ")
_ASKS_HOW = re.compile(r"\b(?:how (?:do|can|should|would) (?:i|we)|can i|could i|i have a question)\b")
_OWNED = re.compile(rf"\b(?:{_MY}) (\w+)(?:'s)?(?: (\w+))?")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_ONLY_A_QUESTION = re.compile(r"[^.!。\n]*[?\uff1f]")


class Message:
    def __init__(self, text: str) -> None:
        text = text[:_MESSAGE_CHARS]
        plain = folded(text)
        self.query = query = Query(text.replace('"', " "))
        telling = query.telling_terms[:_MOST_TERMS]
        self._all = [term for term in query.terms if term.forms[0] not in COURTESIES]
        query.terms, query.is_sentence = (
            [*telling, *[term for term in self._all if term.weight < 1][:_MOST_TERMS]],
            True,
        )
        self._weight = sum(term.weight for term in self._all)
        self._telling = set(range(len(telling)))
        self._owned = self._terms_among({word for pair in _OWNED.findall(plain) for word in pair})
        self._names = self._terms_among({folded(name) for name in _NAME.findall(text)})
        self.has_subject = bool(telling)
        self.is_personal = bool(_FIRST_PERSON.search(_ASKS_HOW.sub("", plain)))
        self.tells_of_oneself = self.is_personal and len(self._all) > 1 and not is_question(text)

    def _terms_among(self, words: set[str]) -> set[int]:
        return {number for number in self._telling if self.query.terms[number].forms[0] in words}

    def clarity(self, hit: Hit[object], is_skill: bool) -> float:
        """Returns 0 unless it is clear. It takes less where the message is about the person, or names someone."""
        held = hit.terms | hit.title_terms
        telling, similarity = len(held & self._telling), hit.similarity
        share = sum(self.query.terms[number].weight for number in held) / self._weight
        is_pointed = self.is_personal or is_skill or bool(held & self._names)
        if held & self._owned:
            by_words = share >= 0.5
        elif is_pointed:
            by_words = len(held) > 1 and ((share >= 0.55 and telling > 1) or share > 0.99 or telling > 3)
        else:
            by_words = (telling > 1 and len(held) > 2 and share >= 0.75) or (telling > 1 and share > 0.99)
        if is_pointed:
            by_meaning = similarity >= (0.42 if telling else 0.5) and len(self._all) > 1
        else:
            by_meaning = similarity >= 0.6 and len(self._telling) > 1
        is_coincidence = 0 != similarity < 0.25
        return share + 2 * (similarity or 0.45) if by_meaning or (by_words and not is_coincidence) else 0.0


def is_question(text: str) -> bool:
    """A question that was asked before has all the words of the same one now, and answers nothing."""
    return bool(_ONLY_A_QUESTION.fullmatch(text.strip()))
