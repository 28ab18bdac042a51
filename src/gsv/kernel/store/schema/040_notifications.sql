-- What `notification.*` tells of a notice.

ALTER TABLE notices ADD COLUMN level TEXT;  -- NULL where its kind decides
ALTER TABLE notices ADD COLUMN read_at BIGINT;  -- NULL where nobody marked it, even if it counts as read
ALTER TABLE notices ADD COLUMN dismissed_at BIGINT;
