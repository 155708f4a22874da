package session

import (
	"context"
	"errors"
	"testing"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/replica"
)

func TestADutyIsRunAgainWithItsNotesUntilItIsDropped(t *testing.T) {
	const id = catalog.FirstUserID
	seen, ended := make(chan map[string]string), make(chan struct{})
	config := Config{Storage: replica.Config{Dir: t.TempDir()}, Duty: func(*catalog.Relation) Duty {
		return func(ctx context.Context, p *Post) error {
			s := p.Session()
			defer s.Close()
			if p.Notes()["offset"] == "" {
				return errors.Join(s.Transact(ctx, func() error { return s.SetNote(id, "offset", "7") }), errors.New("no route"))
			}
			seen <- p.Notes()
			if <-ctx.Done(); errors.Is(context.Cause(ctx), ErrDropped) {
				close(ended)
			}
			return nil
		}
	}}
	define := func(db *Database, change *catalog.Change) {
		s := db.tenure.Load().pinnedSession(catalog.Administrator)
		if err := s.Transact(t.Context(), func() error { return errors.Join(s.txn.LockCatalog(s.ctx), s.txn.Define(s.ctx, change)) }); err != nil {
			t.Fatal(err)
		}
	}
	for _, restarted := range []bool{false, true} {
		db, err := Open(config)
		if err != nil {
			t.Fatal(err)
		}
		if !restarted {
			define(db, &catalog.Change{NextID: id + 1, Put: []*catalog.Relation{{ID: id, Name: "d", Kind: "probe", Duty: &catalog.Duty{}}}})
		}
		if notes := <-seen; notes["offset"] != "7" || notes[catalog.StateNote] != "failing" || notes[catalog.ErrorNote] != "no route" {
			t.Errorf("the notes are %v", notes)
		}
		if restarted {
			define(db, &catalog.Change{Drop: []catalog.ID{id}})
			if <-ended; len(db.engine.Notes(id)) > 0 {
				t.Error("the notes outlive their relation")
			}
		}
		if err := errors.Join(db.checkpoint(), db.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACacheWhoseRosterHasBeenDroppedIsStale(t *testing.T) {
	db, err := Open(Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const id, roster = catalog.FirstUserID, catalog.FirstUserID + 1
	s := db.tenure.Load().pinnedSession(catalog.Administrator)
	defer s.Close()
	change := &catalog.Change{NextID: roster, Put: []*catalog.Relation{{ID: id, Name: "d", Kind: "probe"}}}
	if err := s.Transact(t.Context(), func() error { return errors.Join(s.txn.LockCatalog(s.ctx), s.txn.Define(s.ctx, change)) }); err != nil {
		t.Fatal(err)
	}
	if _, _, err := db.cached(&catalog.Relation{ID: id, Cache: &catalog.Cache{Roster: roster}}); !errors.Is(err, catalog.ErrStale) {
		t.Errorf("reading it gives %v", err)
	}
	if err := s.Transact(t.Context(), func() error { return s.Store(roster, "", "") }); !errors.Is(err, catalog.ErrStale) {
		t.Errorf("writing its roster gives %v", err)
	}
}
