-- What the clock read at the latest rounds of the hourly upkeep.
CREATE TABLE clock_readings (position BIGINT PRIMARY KEY, at BIGINT NOT NULL);
