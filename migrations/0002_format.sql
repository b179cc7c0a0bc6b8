-- While replicas of two versions share the database, these tell the older what it may still do.
-- `server/store/format.rs` has the numbers.
ALTER TABLE instance
    -- The newest format that has opened the database. A replica of an older one does not write.
    ADD format integer NOT NULL DEFAULT 1,
    -- A replica of a format older than this does not answer either.
    ADD oldest_reader integer NOT NULL DEFAULT 1;
