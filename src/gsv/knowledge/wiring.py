from functools import partial

from gsv.fs.commit import MuchStored
from gsv.kernel.background import after_each
from gsv.kernel.subsystem import Subsystem
from gsv.knowledge.skills import prompt
from gsv.knowledge.skills import syscalls as skills
from gsv.knowledge.wiki import syscalls as wiki
from gsv.process.prompt.extensions import PromptIndex

SUBSYSTEM = Subsystem(
    tables=(skills.table, wiki.table),
    extensions=(PromptIndex("skills", prompt.index),),
    chores=(wiki.catch_up,),
    # An import is indexed as it arrives, so that the first search need not. No search depends on this.
    start=partial(after_each, MuchStored, wiki.catch_up, "Indexing new notes"),
)
