-- A reader reports each tag in its range again and again, and faintly those that are merely nearby.
CREATE STREAM reads (at timestamptz, tag text, reader text, signal int);

-- One sighting for a burst of strong reads: the tag must be away for ten seconds before it counts again.
CREATE STREAM sightings AS
SELECT tag, reader
FROM reads(signal > -70)#time(10 sec)
GROUP BY tag, reader;

-- Rules chain. Taken from a shelf and seen at the door, with no till between.
CREATE STREAM unpaid AS
SELECT s.tag
FROM PATTERN [every s=sightings(reader = 'shelf')
    -> (sightings(tag = s.tag, reader = 'door') and not sightings(tag = s.tag, reader = 'till')) where timer:within(1 hour)];
