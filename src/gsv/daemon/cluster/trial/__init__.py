"""A whole cluster on one machine, for trying it out: PostgreSQL, Temporal, the nodes and a load balancer."""
