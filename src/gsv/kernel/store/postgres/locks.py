"""The keys of advisory locks, which PostgreSQL keeps apart by database. A lane's key is (LANES, its number)."""

LANES = 0x67737600  # "gsv"
WRITING = f"{LANES + 1}, 0"  # shared by all batches, unless one has to run alone
PRESENT = f"{LANES + 2}, 0"  # held by the one kernel, or shared by the nodes of a cluster
ENTERING = f"{LANES + 3}, 0"  # held by the kernel that is checking or changing the format
