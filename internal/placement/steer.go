package placement

import "slices"

// Member is a copy in a partition's group, as its owner sees it.
type Member struct {
	Node        string
	Incarnation uint64
	Voter       bool
	Health      Health // at most Down unless it answers and has caught up
}

// Action is a thing that an owner does to a member.
type Action int

// The actions.
const (
	Rest    Action = iota
	Enrol          // with no vote
	Promote        // to a voter
	Dismiss
	HandOver
)

// Steer returns the next thing that a partition's owner must do for its group to follow the layout, and whether the
// members are already as the layout has them.
func (l *Layout) Steer(partition int, self string, members []Member) (_ Action, whom Member, settled bool) {
	if slices.ContainsFunc(members, func(m Member) bool { return m.Incarnation > l.Version }) {
		return Rest, Member{}, false // the layout is out of date
	}
	p := l.Of(partition)
	var kept, surplus []Member
	for _, m := range members {
		if c := p.On(m.Node); c != nil && c.Incarnation == m.Incarnation && !c.Leaving {
			kept = append(kept, m)
		} else {
			surplus = append(surplus, m)
		}
	}
	settled = len(surplus) == 0
	for _, c := range p.Copies {
		switch at := slices.IndexFunc(kept, func(m Member) bool { return m.Node == c.Node }); {
		case c.Leaving:
		case at < 0:
			return Enrol, Member{Node: c.Node, Incarnation: c.Incarnation}, false
		case !kept[at].Voter && kept[at].Health >= Up:
			return Promote, kept[at], false
		case !kept[at].Voter:
			settled = false
		}
	}

	staying := slices.ContainsFunc(kept, func(m Member) bool { return m.Node == self && m.Voter })
	heirs := slices.DeleteFunc(kept, func(m Member) bool { return m.Node == self || !m.Voter || m.Health < Up })
	at := slices.IndexFunc(heirs, func(m Member) bool { return m.Node == p.Owner })
	switch {
	case !staying && len(heirs) > 0:
		return HandOver, heirs[max(at, 0)], false
	case staying && len(surplus) > 0:
		return Dismiss, surplus[0], false
	case at >= 0 && heirs[at].Health == Steady && (l.active() || p.Pinned):
		return HandOver, heirs[at], settled
	}
	return Rest, Member{}, settled
}
