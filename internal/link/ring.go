package link

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A creator evicts a row because the far side has it, and so do the creators beneath it. Round a ring that would leave the row
// nowhere. So each creator notes which sites are above it for a table, and one that evicts refuses to be above itself.

// aboveNote is their names, with slashes between.
func aboveNote(table catalog.ID) string { return fmt.Sprint("above ", table) }

// tellAbove adds to the far side's answer the sites that it pulls each relation from, directly or not.
func (w *welcome) tellAbove(e *engine.Engine, l *catalog.Link) {
	for i, in := range l.Interests {
		for _, r := range e.Catalog().Links(in.Relation) {
			if !r.Link.Accepted() && r.Link.Pull {
				names := strings.FieldsFunc(e.Notes(r.ID)[aboveNote(in.Relation)], func(c rune) bool { return c == '/' })
				w.Shapes[i].Above = append(w.Shapes[i].Above, names...)
			}
		}
	}
}

// checkAbove notes what the far side has told, and passes it on.
func (site *Site) checkAbove(l *lane, answer *welcome) (err error) {
	was, notes := l.post.Notes(), map[string]string{}
	for _, g := range l.cargo {
		if !g.receives || g.plain || g.stream() {
			continue
		}
		above := append(answer.Shapes[slices.Index(l.link.Interests, g.interest)].Above, l.peer)
		whole := slices.ContainsFunc(l.link.Interests, func(in catalog.Interest) bool { return in.Relation == g.ID && in.Whole() })
		if !whole && (g.sends || g.shifting) && slices.Contains(above, l.site) {
			above, err = nil, sqlerr.New(sqlerr.InvalidObjectDefinition,
				"links pull %q round a ring, in which a row that stops matching a WHERE would be evicted at every site", g.Name).
				WithHint("Create one link of the ring from its other end, or do without WHERE.")
		}
		if text := strings.Join(slices.Compact(slices.Sorted(slices.Values(above))), "/"); text != was[aboveNote(g.ID)] {
			notes[aboveNote(g.ID)] = text
		}
	}
	if len(notes) > 0 {
		l.post.Note(notes)
		site.recall()
	}
	return err
}

// recall has the creators beneath this site connect again, to hear what is above it now.
func (site *Site) recall() {
	site.mu.Lock()
	defer site.mu.Unlock()
	for _, g := range site.guests {
		for _, end := range g.lanes {
			(*end)(errAgain)
		}
	}
}
