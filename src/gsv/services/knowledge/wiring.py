from functools import partial

from gsv.kernel.background import after_each
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.fs.commit import MuchStored
from gsv.runtime.process.prompt.extensions import PromptIndex
from gsv.services.knowledge import syscalls
from gsv.services.knowledge.skills import prompt
from gsv.services.knowledge.skills import syscalls as skills

SUBSYSTEM = Subsystem(
    tables=(skills.table, syscalls.table),
    extensions=(PromptIndex("skills", prompt.index),),
    hourly_tasks=(syscalls.catch_up,),
    # An import is indexed as it arrives, so that the first search need not. No search depends on this.
    start=partial(after_each, MuchStored, syscalls.catch_up, "Indexing new notes"),
)
