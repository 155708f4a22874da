// Package lineage owns the versions of rows that links carry: which write a row is, which others its site has seen, and
// what two versions come to. It is pure, and knows nothing of rows or networks.
//
// Merging only ever raises what a version has seen, and among versions that have seen the same the choice is a total order.
// So sites that tell each other of every change come to rest at the same row, however their conflicts were resolved.
package lineage

import (
	"cmp"
	"slices"
)

const (
	// MaxSites is how many of the sites that have written a row its version remembers. Forgetting the oldest can only make
	// a write seem to conflict when it does not.
	MaxSites = 32
	// MaxAmendments is how often in a row functions and triggers may make a new write of another's. Only sites in a ring
	// that never agree get so far.
	MaxAmendments = 16
)

// Write names one write of a row. The zero Write is that of a row that there never was.
type Write struct {
	Site string
	Time int64 // on a hybrid clock, in microseconds since 1970: later than all writes of the row that the site had seen
}

// After orders writes by time, and by site at the same time.
func (w Write) After(other Write) bool {
	return cmp.Or(cmp.Compare(w.Time, other.Time), cmp.Compare(w.Site, other.Site)) > 0
}

// Sight is the latest write of one site that a version takes into account.
type Sight struct {
	Write
	Lost bool // it was rejected, or another was chosen over it
}

// Version is that of a row, or of its deletion. It is a value: its methods change nothing that it shares.
type Version struct {
	Origin     Write   // that the row is
	Seen       []Sight // in order of site
	Amendments int     // see MaxAmendments
	Why        string  // a write was rejected: its SQLSTATE and then its message

	// These are of one site's copy, and never leave it.
	Writer string // the user, if Origin is this site's
	Peer   string // the last site that is known to have had the row
	Shared bool   // it has had this very version
}

// Initial is the version of a row that a site had before its table was first linked.
func Initial(site string) Version {
	first := Write{site, 1}
	return Version{Origin: first, Seen: []Sight{{Write: first}}}
}

func (v Version) find(site string) (int, bool) {
	return slices.BinarySearchFunc(v.Seen, site, func(s Sight, site string) int { return cmp.Compare(s.Site, site) })
}

// Knows reports whether a site is known to have had the row.
func (v Version) Knows(site string) bool {
	_, wrote := v.find(site)
	return wrote || v.Peer == site
}

// Covers reports whether the version takes a write into account.
func (v Version) Covers(w Write) bool {
	i, found := v.find(w.Site)
	return w.Time == 0 || w == v.Origin || found && v.Seen[i].Time >= w.Time
}

// Lost reports whether a write is known to have been rejected, or to have lost a conflict.
func (v Version) Lost(w Write) bool {
	i, found := v.find(w.Site)
	return found && v.Seen[i] == Sight{w, true}
}

// Same reports whether two sites that have these versions have nothing to tell each other.
func (v Version) Same(other Version) bool {
	return v.Origin == other.Origin && slices.Equal(v.Seen, other.Seen)
}

// Latest is the time of the last write that the version has seen.
func (v Version) Latest() (time int64) {
	for _, s := range v.Seen {
		time = max(time, s.Time)
	}
	return time
}

// Next returns the version of a write that follows v, at a time or as soon after it as may be.
func (v Version) Next(site string, time int64, writer string) Version {
	origin := Write{site, max(time, v.Latest()+1)}
	return Version{Origin: origin, Seen: join(v.Seen, []Sight{{Write: origin}}), Writer: writer, Peer: v.Peer}
}

// Choice is what becomes of a row when another version of it arrives.
type Choice int

// The choices.
const (
	Keep     Choice = iota
	Take            // the other
	Conflict        // neither was written in the knowledge of the other
)

// Choose compares a row's version with one that has arrived.
func (v Version) Choose(other Version) Choice {
	knows, known := v.Covers(other.Origin), other.Covers(v.Origin)
	switch {
	case !knows && !known:
		return Conflict
	case !known || v.Origin == other.Origin:
		return Keep
	case !knows:
		return Take
	}
	// Each has been preferred to the other somewhere.
	both := v.Joined(other)
	if lost := both.Lost(v.Origin); lost == both.Lost(other.Origin) && other.Origin.After(v.Origin) || lost && !both.Lost(other.Origin) {
		return Take
	}
	return Keep
}

// Joined returns v, having seen all that another has too.
func (v Version) Joined(other Version) Version {
	v.Seen, v.Why = join(v.Seen, other.Seen), cmp.Or(v.Why, other.Why)
	return v
}

// Over is Joined for the winner of a conflict. The writes that only the loser had seen are lost.
func (v Version) Over(loser Version) Version {
	loser.Seen = slices.Clone(loser.Seen)
	for i, s := range loser.Seen {
		loser.Seen[i].Lost = s.Lost || !v.Covers(s.Write)
	}
	return v.Joined(loser)
}

func join(a, b []Sight) []Sight {
	joined := make([]Sight, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		switch x, y := a[0], b[0]; {
		case x.Site < y.Site:
			joined, a = append(joined, x), a[1:]
		case x.Site > y.Site:
			joined, b = append(joined, y), b[1:]
		case x.Time > y.Time || x.Time == y.Time && x.Lost:
			joined, a, b = append(joined, x), a[1:], b[1:]
		default:
			joined, a, b = append(joined, y), a[1:], b[1:]
		}
	}
	for joined = append(append(joined, a...), b...); len(joined) > MaxSites; {
		oldest := 0
		for i, s := range joined {
			if joined[oldest].After(s.Write) {
				oldest = i
			}
		}
		joined = slices.Delete(joined, oldest, oldest+1)
	}
	return joined
}
