-- What each launch was seen to be. Releases that differ only in alias or limits share a row.
CREATE TABLE examinations (
    launch text PRIMARY KEY,
    -- An examiner that takes it moves this on, so that no other takes it too.
    due_at timestamptz NOT NULL,
    -- Whether an approver has asked for it since it was last examined.
    is_asked boolean NOT NULL DEFAULT false,
    -- JSON, as text, since `jsonb` refuses some of what a server can send.
    body text,
    -- How the last one ended, in a word or two.
    outcome text,
    -- The names and sizes of its tools, for pages that sum up many servers.
    tools text
);

-- The packages of each examined tree.
CREATE TABLE dependencies (
    tree text NOT NULL,
    -- A package URL without a version.
    package text NOT NULL,
    version text NOT NULL,
    -- Empty for a package that the launch itself names.
    path text NOT NULL,
    -- False once a later examination lacks it. Machines that installed the tree then still run it.
    is_current boolean NOT NULL DEFAULT true,
    PRIMARY KEY (tree, package, version)
);
CREATE INDEX dependencies_by_package ON dependencies (lower(package));
CREATE INDEX dependencies_that_are_roots ON dependencies (tree) WHERE path = '';
