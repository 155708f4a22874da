package pgsource

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

var errOccupied = errors.New("it already has rows, which a copy would replace or delete; set overwrite = true to allow that")

// claim notes that the copies are this source's, which may from then on do as it must with their rows. So a table that is new
// to it must have no rows that anybody wants, and no other source, whose rows each copy would delete.
func (s *source) claim() error {
	holders, err := s.holders()
	if err != nil {
		return err
	}
	var ids []string
	for _, m := range s.mirrors {
		id := fmt.Sprint(m.Relation.ID)
		switch holder := holders[id]; {
		case holder == nil && !s.Overwrite:
			err = m.Scan(func([]value.Value) error { return errOccupied })
		case holder != nil && holder.ID != s.post.Relation.ID:
			err = fmt.Errorf("it is already a copy for source %q; choose another with INTO or the option schema", holder.Name)
		}
		if err != nil {
			return m.blame(err)
		}
		ids = append(ids, id)
	}
	return s.session.SetNote(s.post.Relation.ID, copiesNote, strings.Join(ids, " "))
}

// holders returns the source of each table that is a copy, by its ID. It locks their notes, and so takes them in order.
func (s *source) holders() (map[string]*catalog.Relation, error) {
	holders := map[string]*catalog.Relation{}
	byID := func(a, b *catalog.Relation) int { return cmp.Compare(a.ID, b.ID) }
	for _, r := range slices.SortedFunc(slices.Values(s.session.Catalog().OnDuty()), byID) {
		if r.Kind != catalog.Source {
			continue
		}
		ids, err := s.session.Note(r.ID, copiesNote)
		if err != nil {
			return nil, err
		}
		for id := range strings.FieldsSeq(ids) {
			holders[id] = r
		}
	}
	return holders, nil
}
