package sink

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/session"
)

const (
	receiptNote = "receipt" // the last that was settled
	claimNote   = "claim"   // is written only to prove that this node is still the owner

	running = "running"
)

// receipt says how far a batch reaches. The far side commits it with the batch, and then the sink settles it in its own
// log. So after any crash the far side has either the receipt that was settled last, or the next. It is stored as JSON.
type receipt struct {
	ID       string `json:"id"`
	Previous string `json:"previous,omitempty"`

	Position string `json:"position,omitempty"` // of the last commit that the batch completes, if any
	Within   string `json:"within,omitempty"`   // the position of a commit that it ends inside
	Taken    int    `json:"taken,omitempty"`    // how many of that one's changes have been sent

	Rows    int             `json:"rows,omitempty"` // those refused included
	Letters []ledger.Letter `json:"letters,omitempty"`
}

// receiptFor returns the receipt for a batch from the front of what is held.
func (q *queue) receiptFor(batch []change) receipt {
	r := receipt{ID: rand.Text(), Previous: q.settled.ID}
	for _, c := range batch {
		if c.op == feed.Commit {
			r.Position, r.Within, r.Taken = c.position, "", 0
		} else {
			r.Within, r.Taken = c.position, c.index+1
		}
		if c.isRow() {
			r.Rows++
		}
	}
	return r
}

func (q *queue) letter(c change, code, reason string) ledger.Letter {
	return ledger.Letter{Code: code, Error: reason, Origin: c.position, Key: q.keyObject(c.image()), Message: q.appendChange(nil, c)}
}

// settle commits, all at once: a receipt, its acknowledgement and its dead letters, and the end of any webhook's request.
// Then it lets go of so many held changes.
func (q *queue) settle(ctx context.Context, r receipt, changes int) error {
	s, own, letters := q.session, q.Relation, r.Letters
	r.Letters = nil
	err := s.Transact(ctx, func() error {
		if r.Position != "" {
			if err := s.Acknowledge(own, r.Position); err != nil {
				return err
			}
		}
		if err := ledger.Bury(s, own, letters...); err != nil {
			return err
		}
		for _, note := range [][2]string{{receiptNote, encode(r)}, {requestNote, ""}, {catalog.StateNote, running}} {
			if err := s.SetNote(own.ID, note[0], note[1]); err != nil {
				return err
			}
		}
		progress := r.Position
		if r.Within != "" {
			progress = r.Within
		}
		return ledger.Advance(s, own, max(r.Rows-len(letters), 0), progress)
	})
	if err != nil {
		return err
	}
	clear(q.held[:changes])
	if q.settled, q.held = r, q.held[changes:]; len(q.held) == 0 {
		q.held = nil
	}
	return nil
}

// reconcile takes the far side's last receipt, and reports whether that has had just what is now settled. If it has not,
// it is new or was restored, or this node has been deposed unawares. The last must not go on, and cannot commit.
func (q *queue) reconcile(ctx context.Context, theirs receipt) (inStep bool, err error) {
	switch {
	case theirs.ID == "":
	case theirs.ID == q.settled.ID:
		return true, nil
	case theirs.Previous == q.settled.ID && q.has(theirs):
		return true, q.settle(ctx, theirs, 0)
	}
	return false, q.setNote(ctx, claimNote, rand.Text())
}

// has reports whether the queue has reached a receipt's position, as it may not have after a restore from a backup.
func (q *queue) has(r receipt) bool {
	return r.Position == "" || q.session.Reaches(q.Relation, r.Position)
}

func (q *queue) setNote(ctx context.Context, name, text string) error {
	return q.session.Transact(ctx, func() error { return q.session.SetNote(q.Relation.ID, name, text) })
}

// decodeNote leaves its target alone if there is no such note.
func decodeNote(p *session.Post, name string, target any) error {
	return decode(p.Notes()[name], target)
}

func decode(text string, target any) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), target)
}

func encode(stored any) string {
	text, _ := json.Marshal(stored) // they hold only texts and numbers
	return string(text)
}
