package link

import (
	"encoding/json"
	"maps"
)

// tally is how far the events of one of the other end's outboxes have got.
type tally struct {
	Position uint64            `json:"position"`
	Rejected map[uint64]string `json:"rejected,omitempty"` // and why, until their sender has noted that
	note     string
}

func (s *store) tally(g *cargo, settled uint64) (*tally, error) {
	t := &tally{Rejected: map[uint64]string{}, note: "heard " + g.farEra}
	text, err := s.Note(s.record.ID, t.note)
	if text != "" {
		err = json.Unmarshal([]byte(text), t)
	}
	maps.DeleteFunc(t.Rejected, func(position uint64, _ string) bool { return position <= settled })
	return t, err
}

func (t *tally) count(position uint64, why string) {
	if t.Position = position; why != "" {
		t.Rejected[position] = why
	}
}

func (t *tally) save(s *store) error {
	if t == nil {
		return nil
	}
	text, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return s.SetNote(s.record.ID, t.note, string(text))
}
