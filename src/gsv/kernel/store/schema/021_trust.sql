-- Names the outside content that a run has read, or that a notice may repeat.
ALTER TABLE runs ADD COLUMN outside TEXT;
ALTER TABLE notices ADD COLUMN outside TEXT;
CREATE INDEX runs_marked ON runs (pid, position) WHERE outside IS NOT NULL;

-- Links that a conversation has seen, and that its agent therefore did not compose.
CREATE TABLE links (
    pid TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    site TEXT NOT NULL,
    seen_in TEXT NOT NULL,  -- message, search or page
    digests BLOB NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX links_by_site ON links (pid, site);

CREATE TABLE site_visits (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    site TEXT NOT NULL,
    approval_id TEXT NOT NULL,  -- the latest that let this run read the site, or empty
    reads_left BIGINT NOT NULL,  -- before the next question
    PRIMARY KEY (run_id, site)
);

-- Any approved request used to leave such a grant behind, which also let the agent send data to that host.
DELETE FROM grants WHERE conversation_id IS NOT NULL AND scope LIKE '{"kind":"host",%';

UPDATE approvals SET approval = '{"question":"May the agent do this?","why":"","chat":"",' || substr(approval, 2);
