"""Measures search and recall, with and without embeddings, and prints Markdown tables. It needs the extra `recall`.

FOLDER holds a JSON file for each long conversation:

    {"sessions": [{"date": TEXT, "turns": {ID: TEXT}}], "questions": [{"question": TEXT, "evidence": [ID]}]}

The published figures use LoCoMo (Maharana et al., ACL 2024; github.com/snap-research/locomo), whose annotators labelled
the evidence. `related.txt` and `unrelated.txt` are model-written and model-labelled.
"""

import argparse
import asyncio
import random
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median, quantiles

import uvloop

from bench.markdown import table
from bench.scale.rig import leave_real_installation
from bench.search.rig import conversations_in, fresh_rig, notes_of, timed
from gsv.base.commands.man import manual_pages
from gsv.kernel.config.keys import EMBEDDING_MODEL
from gsv.protocol import config
from gsv.services.knowledge.search import vectors

BUDGET_CHARS, CHARS_PER_HIT = 4000, 40
RELATED = [line.split(" | ") for line in Path(__file__).with_name("related.txt").read_text().splitlines()]
UNRELATED = Path(__file__).with_name("unrelated.txt").read_text().splitlines()
MODES = {"Keywords": False, "With embeddings": True}


def turns_of(case):
    return {key: text for sitting in case["sessions"] for key, text in sitting["turns"].items()}


def spread(times):
    return f"{median(times):.1f} / {quantiles(times, n=20)[-1]:.1f}"


async def evidence(cases, args):
    """The share of a question's evidence that is whole in the first 4,000 characters of the hits."""
    rows = []
    for mode, with_embeddings in MODES.items():
        shares = {name: [] for name in cases}
        async with fresh_rig(with_embeddings) as rig:
            for name, case in cases.items():
                await rig.put(notes_of(name, case))
                await rig.settle()
                turns = turns_of(case)
                for question in case["questions"]:
                    hits = await rig.search(question["question"], folder=f"knowledge/{name}", limit=50)
                    shown = "".join(" " * CHARS_PER_HIT + hit.snippet for hit in hits)[:BUDGET_CHARS]
                    shares[name].append(mean(turns[key] in shown for key in question["evidence"]))
        every = [share for some in shares.values() for share in some]
        rows.append([mode, *(f"{mean(each):.3f}" for each in (every, *shares.values()))])
    return table(["Evidence found", "All", *cases], rows)


async def recall(cases, args):
    """Half of the facts are notes, and half were said in a chat. Then the conversations are added, in both ways.

    Last, half of the unrelated messages become earlier chats, each answered with a page of gsv's manual.
    """
    rows = []
    facts = [fact for fact, _ in RELATED]
    for mode, with_embeddings in MODES.items():
        async with fresh_rig(with_embeddings) as rig:
            recaller = await rig.recaller()

            async def measure(store, related, unrelated=UNRELATED, mode=mode, rig=rig, recaller=recaller):
                await rig.settle()
                found, times = await timed(recaller, [question for _, question in related])
                needless, more_times = await timed(recaller, unrelated)
                pairs = zip(related, found, strict=True)
                missed = [question for (fact, question), some in pairs if fact not in [each.text for each in some]]
                wrong = [f"{text} -> {some[0].text}" for text, some in zip(unrelated, needless, strict=True) if some]
                if args.verbose:
                    print(mode, store, *(f"missed: {each}" for each in missed), *wrong, sep="\n  ")
                rates = f"{len(related) - len(missed)} of {len(related)}", f"{len(wrong)} of {len(unrelated)}"
                rows.append([store, mode, *rates, spread(times + more_times)])

            await rig.put({f"knowledge/{number}.md": fact for number, fact in enumerate(facts[:3])})
            await measure("3 notes", RELATED[:3])
            await rig.put({f"knowledge/{number}.md": fact for number, fact in enumerate(facts[3::2], 3)})
            await rig.say([text for fact in facts[4::2] for text in (fact, "Thanks, I have noted that.")])
            await measure(f"{len(facts)} facts", RELATED)
            for number, (name, case) in enumerate(cases.items()):
                await (rig.say(list(turns_of(case).values())) if number % 2 else rig.put(notes_of(name, case)))
            await measure(f"Those and {sum(len(turns_of(case)) for case in cases.values()):,} turns", RELATED)
            pages = [page.read_text() for page in manual_pages().values()]
            await rig.say([text for exchange in zip(UNRELATED[::2], cycle(pages)) for text in exchange])
            await measure("Those and 80 technical chats", RELATED, UNRELATED[1::2])
    return table(["Store", "Search", "Facts recalled", "Unrelated messages with a recall", "ms, median / 95%"], rows)


async def speed(cases, args):
    """Each note is five turns drawn at random, so that every word is in many notes."""
    turns = [text for case in cases.values() for text in turns_of(case).values()]
    questions = [each["question"] for case in cases.values() for each in case["questions"]][::10]
    keywords = [" ".join(question.rstrip("?").split()[-2:]) for question in questions]
    draw, rows = random.Random(0), []
    async with fresh_rig(with_embeddings=False) as rig:
        recaller = await rig.recaller()
        _, times = await timed(recaller, UNRELATED)
        rows.append(["Keywords, with no note", "-", "-", spread(times)])
        await rig.put({f"knowledge/{n % 100}/{n}.md": "\n\n".join(draw.sample(turns, 5)) for n in range(args.notes)})
        for mode, with_embeddings in MODES.items():
            if with_embeddings:
                await embed_each_turn_once(rig)
            await rig.settle()
            runs = (rig.search, questions), (rig.search, keywords), (recaller, questions + UNRELATED)
            rows.append([mode, *[spread((await timed(*run))[1]) for run in runs]])
    return table([f"{args.notes:,} notes; ms, median / 95%", "Question", "Two keywords", "Recall"], rows)


async def embed_each_turn_once(rig):
    """It stores what the kernel would take half an hour to make, but for the notes' titles."""
    from gsv.models.embeddings.encoder import Encoder
    from gsv.models.embeddings.worker import EMBEDDINGS
    from gsv.models.local.library import Library

    (folder := rig.kernel.home.models / "embeddings").mkdir(parents=True)
    name, path = await asyncio.to_thread(Library(EMBEDDINGS, folder, lambda _: None).obtain, EMBEDDING_MODEL.default)
    encode, through = cache(Encoder(path).encode), 0
    while (batch := await rig.kernel.db.read(partial(vectors.pending, column="note_id", after=through))).pending:
        embedded = [
            (each, b"".join(encode(text.partition("\n")[2]).tobytes() for text in each.texts)) for each in batch.pending
        ]
        await rig.kernel.db.write(partial(vectors.store, column="note_id", model=name, embedded=embedded))
        through = batch.through
    await rig.call(config.SetConfig("config/search/embedding_model", name))


async def main():
    parts = {"evidence": evidence, "recall": recall, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--notes", type=int, default=100_000)
    parser.add_argument("--verbose", action="store_true", help="list what recall got wrong")
    args = parser.parse_args()
    if not (cases := conversations_in(args.folder)):
        parser.error(f"{args.folder} holds no JSON file.")
    leave_real_installation()
    for name in [args.only] if args.only else parts:
        print(await parts[name](cases, args), end="\n\n", flush=True)


if __name__ == "__main__":
    uvloop.run(main())
