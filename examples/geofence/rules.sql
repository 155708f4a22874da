CREATE TABLE zones (zone text PRIMARY KEY, center geopoint, metres double precision);
CREATE STREAM positions (at timestamptz, van text, position geopoint);

-- Where each van was last heard from, and the zones that this is in.
CREATE VIEW inside AS
SELECT van, zone
FROM positions#unique(van) JOIN zones ON within_radius(position, center, metres)
GROUP BY van, zone;

CREATE STREAM arrived AS SELECT * FROM inside;
CREATE STREAM departed WITH (on = 'leave') AS SELECT * FROM inside;
CREATE STREAM lingering WITH (hold = '20 minutes') AS SELECT * FROM inside WHERE zone <> 'depot';
