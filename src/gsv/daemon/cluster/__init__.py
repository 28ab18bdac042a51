"""What makes a kernel one node of several: events through PostgreSQL, and Temporal as its engine."""
