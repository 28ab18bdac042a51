"""The cluster's engine. Temporal picks a node for each piece of work, and another when that one goes silent.

It is told only pids, uids, node ids and times. What the work is about stays in the database.
"""
